// The network that turns a candidate's evidence into its probability.
#include "simd/lanes.hpp"
#include "tracking/resolution/probability.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

/// The hidden layer has room for this many units, which fill whole vectors at every width.
constexpr int kHidden = 48;
using Weights = std::array<float, kHidden>;

struct NamedWeights {
  std::string_view name;
  Weights weights;
};

// The build makes this from probability.json: kTrained, kHiddenBias, kOutput and kOutputBias.
#include "probability.inc"

/// The weights of each of `kInputs`. A trained input that no longer exists fails the build.
constexpr auto kInputWeights = [] {
  std::array<Weights, kInputs.size()> all{};
  for (const auto& [name, weights] : kTrained) {
    all.at(std::ranges::find(kInputs, name, &Input::name) - kInputs.begin()) = weights;
  }
  return all;
}();

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {

template <>
float probability<UNHELIX_ISA::kIsa>(const Evidence& inputs) {
  using namespace UNHELIX_ISA;
  constexpr int kVectors = kHidden / kLanes;
  Floats hidden[kVectors];
  for (int v = 0; v < kVectors; ++v) hidden[v] = load(&kHiddenBias[v * kLanes]);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    for (int v = 0; v < kVectors; ++v) hidden[v] += inputs[i] * load(&kInputWeights[i][v * kLanes]);
  }
  float terms[kHidden];
  for (int v = 0; v < kVectors; ++v) {
    store(terms + v * kLanes, at_least(hidden[v], 0) * load(&kOutput[v * kLanes]));
  }
  // The order of the sum is the same at every width.
  std::array<float, 4> sums{};
  for (int j = 0; j < kHidden; j += 4) {
    for (int k = 0; k < 4; ++k) sums[k] += terms[j + k];
  }
  return logistic(kOutputBias + (sums[0] + sums[1]) + (sums[2] + sums[3]));
}

}  // namespace unhelix
