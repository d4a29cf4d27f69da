#include "unhelix/radio.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace unhelix::radio {
namespace {

struct Shape {
  int length, channels;
  bool operator==(const Shape&) const = default;
};

void require(bool condition, const std::string& rule) {
  if (!condition) throw std::invalid_argument(rule);
}

Shape after(const std::vector<Layer>& layers, Shape shape, const std::string& part) {
  for (const Layer& layer : layers) {
    require(layer.inputs == shape.channels, "a " + part + " layer must read " +
                                                std::to_string(shape.channels) + " channels, got " +
                                                std::to_string(layer.inputs));
    require(layer.taps > 0 && layer.outputs > 0 && std::ssize(layer.bias) == layer.outputs &&
                std::ssize(layer.kernel) == long{layer.taps} * layer.inputs * layer.outputs,
            "a " + part + " layer must have weights, and one bias for each output");
    require(!layer.padded || (layer.taps % 2 == 1 && layer.taps < 2 * kSamples),
            "a padded layer must have an odd number of taps, at most 255");
    require(layer.pool > 0 && layer.convolved(shape.length) >= layer.pool,
            "the " + part + " must leave at least one sample after each layer");
    shape = {layer.convolved(shape.length) / layer.pool, layer.outputs};
  }
  return shape;
}

}  // namespace

void Network::check() const {
  const Shape one_trace{kSamples, 1};
  require(after(denoiser, one_trace, "denoiser") == one_trace, "the denoiser must give one trace");
  const int inputs = 1 + !denoiser.empty() + notch.has_value();
  const Shape features = after(classifier, {kSamples, inputs}, "classifier");
  if (!notch) {
    require(after(head, {1, 2 * features.channels}, "head") == Shape{1, 1},
            "the head must give one score");
    return;
  }
  require(after({notch->filter}, one_trace, "notch") == one_trace &&
              notch->end.size() == kSamples * kSamples && notch->trace.size() == notch->end.size(),
          "the notch filter must give one trace");
  require(head.empty() && features.channels == 1 && std::ranges::all_of(denoiser, &Layer::padded) &&
              std::ranges::all_of(classifier, &Layer::padded),
          "behind a notch filter all layers must be padded, and the last must give one channel");
}

int Network::scores(int length) const {
  require(notch ? length >= kSamples : length == kSamples,
          "the network cannot score " + std::to_string(length) + " samples");
  if (!notch) return 1;
  for (const Layer& layer : classifier) length /= layer.pool;
  return length;
}

}  // namespace unhelix::radio
