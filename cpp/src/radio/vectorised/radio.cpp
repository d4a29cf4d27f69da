// Each lane carries one record, so every layer is plain arithmetic on whole vectors.
#include "unhelix/radio.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "simd/simd.hpp"
#include "unhelix/interrupt.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

using radio::kSamples;

/// Outputs summed side by side: enough to hide the latency of a multiply-add.
constexpr int kBlock = 8;

/// Channels of `length` samples. Each has `kBlock` zeros at both ends for a block to run into.
class Signal {
 public:
  int length = 0, channels = 0;

  void reshape(int new_length, int new_channels) {
    length = new_length;
    channels = new_channels;
    values_.resize(std::max<std::size_t>(values_.size(), channels * stride() + kBlock));
    for (int c = 0; c <= channels; ++c) std::fill_n((*this)[c] - kBlock, kBlock, Floats{});
  }
  Floats* operator[](int channel) { return values_.data() + kBlock + channel * stride(); }

 private:
  int stride() const { return length + kBlock; }
  std::vector<Floats> values_;
};

Floats quantise(Floats value, const radio::Format& format) {
  const Floats steps = clamp(value, format.low, format.high) * (1 / format.step) + 0.5f;
  const Ints truncated = to_ints(steps);
  return to_floats(truncated + (to_floats(truncated) > steps)) * format.step;
}

void quantise(Signal& signal, const radio::Format format) {
  for (int c = 0; c < signal.channels; ++c) {
    for (Floats& value : std::span(signal[c], signal.length)) value = quantise(value, format);
  }
}

/// One output channel at the `kBlock` positions from `start`, as far as `out` reaches.
void convolve_block(const radio::Layer& layer, Signal& in, int output, int start, Signal& out) {
  const int origin = start - (layer.padded ? layer.taps / 2 : 0);
  // Taps that meet only padding are skipped, which halves the work of the long filters.
  const int first = std::max(0, 1 - kBlock - origin);
  const int last = std::min(layer.taps, in.length - origin);
  Floats sums[kBlock];
  for (Floats& sum : sums) sum = splat(layer.bias[output]);
  for (int input = 0; input < layer.inputs; ++input) {
    const Floats* samples = in[input];
    const float* weights = &layer.kernel[input * layer.outputs + output];
    for (int tap = first; tap < last; ++tap) {
      const Floats weight = splat(weights[tap * layer.inputs * layer.outputs]);
#pragma GCC unroll 8
      for (int i = 0; i < kBlock; ++i) {
        sums[i] = multiply_add(weight, samples[origin + tap + i], sums[i]);
      }
    }
  }
  Floats* results = out[output] + start;
  const int count = out.length - start;
#pragma GCC unroll 8
  for (int i = 0; i < kBlock; ++i) {
    if (i < count) results[i] = layer.rectified ? max(sums[i], Floats{}) : sums[i];
  }
}

Floats largest(const Floats* values, int count) {
  Floats best = values[0];
  for (int i = 1; i < count; ++i) best = max(best, values[i]);
  return best;
}

/// Replace `signal` by what `layers` make of it.
void apply(const std::vector<radio::Layer>& layers, Signal& signal, Signal& spare) {
  for (const radio::Layer& layer : layers) {
    if (layer.format) quantise(signal, *layer.format);
    spare.reshape(layer.convolved(signal.length), layer.outputs);
    for (int start = 0; start < spare.length; start += kBlock) {
      for (int c = 0; c < layer.outputs; ++c) convolve_block(layer, signal, c, start, spare);
    }
    if (layer.pool == 1) {
      std::swap(signal, spare);
      continue;
    }
    signal.reshape(spare.length / layer.pool, layer.outputs);
    for (int c = 0; c < signal.channels; ++c) {
      for (int t = 0; t < signal.length; ++t) {
        signal[c][t] = largest(spare[c] + t * layer.pool, layer.pool);
      }
    }
  }
}

void summarise(Signal& features, Signal& summary) {
  summary.reshape(1, 2 * features.channels);
  for (int c = 0; c < features.channels; ++c) {
    Floats sum{};
    for (int t = 0; t < features.length; ++t) sum += features[c][t];
    *summary[c] = largest(features[c], features.length);
    *summary[features.channels + c] = sum * radio::kSumScale;
  }
}

/// Records `first` to `first + lanes`, one to a lane, less the pedestal and in units of the noise
/// RMS. A sample's pedestal is the mean of the `kSamples` nearest to it within the record.
///
/// The gain is applied in two steps, its power of two and then its mantissa, with a rounding
/// between them that keeps the product exact for an ADC of any width.
void read_records(const radio::Network& network, const radio::Batch& batch, std::size_t first,
                  int lanes, std::span<Floats> raw, std::span<Floats> scaled) {
  Floats shift{}, mantissa{};
  for (int lane = 0; lane < lanes; ++lane) {
    const float* counts = &batch.counts[(first + lane) * batch.length];
    for (int t = 0; t < batch.length; ++t) raw[t][lane] = counts[t] - counts[0];
    int exponent = 0;
    mantissa[lane] = std::frexp(batch.gains[first + lane], &exponent);
    shift[lane] = std::ldexp(1.0f, exponent);
  }
  constexpr int kHalf = kSamples / 2;
  Floats sum{};
  for (int t = 0; t < kSamples; ++t) sum += raw[t];
  for (int t = 0; t < batch.length; ++t) {
    if (t > kHalf && t + kHalf <= batch.length) sum += raw[t + kHalf - 1] - raw[t - kHalf - 1];
    const Floats centred = quantise((raw[t] - sum * (1.0f / kSamples)) * shift, network.centred);
    scaled[t] = quantise(centred * mantissa, network.trace);
  }
}

/// Add `matrix` times `kSamples` of `in` to as many of `out`. Both run in the `direction` 1 or -1.
void add_product(const std::vector<float>& matrix, const Floats* in, Floats* out, int direction) {
  for (int start = 0; start < kSamples; start += kBlock) {
    Floats sums[kBlock]{};
    for (int t = 0; t < kSamples; ++t) {
      const Floats sample = in[t * direction];
      const float* weights = &matrix[t * kSamples + start];
#pragma GCC unroll 8
      for (int i = 0; i < kBlock; ++i) sums[i] = multiply_add(splat(weights[i]), sample, sums[i]);
    }
    for (int i = 0; i < kBlock; ++i) out[(start + i) * direction] += sums[i];
  }
}

/// Fill `out` with the one channel of `in` behind the notch filter.
void remove_lines(const radio::Notch& notch, Signal& in, Signal& out) {
  out.reshape(in.length, 1);
  if (in.length == kSamples) {
    std::fill_n(out[0], kSamples, Floats{});
    return add_product(notch.trace, in[0], out[0], 1);
  }
  for (int start = 0; start < in.length; start += kBlock) {
    convolve_block(notch.filter, in, 0, start, out);
  }
  add_product(notch.end, in[0] + in.length - kSamples, out[0] + in.length - kSamples, 1);
  add_product(notch.end, in[0] + kSamples - 1, out[0] + kSamples - 1, -1);
}

void append_channel(Signal& signal, std::span<const Floats> samples) {
  signal.reshape(signal.length, signal.channels + 1);  // keeps the earlier channels
  std::ranges::copy(samples, signal[signal.channels - 1]);
}

/// Replace the denoised `signal` by its scores.
void classify(const radio::Network& network, std::span<const Floats> notched,
              std::span<const Floats> plain, Signal& signal, Signal& spare) {
  if (network.denoiser.empty()) signal.reshape(signal.length, 0);
  if (network.notch) append_channel(signal, notched);
  append_channel(signal, plain);
  apply(network.classifier, signal, spare);
  if (network.notch) return;
  if (network.summary) quantise(signal, *network.summary);
  summarise(signal, spare);
  std::swap(signal, spare);
  apply(network.head, signal, spare);
}

void run_network(const radio::Network& network, const radio::Batch& batch) {
  std::vector<Floats> raw(batch.length), plain(batch.length), notched(batch.length);
  Signal signal, spare;
  for (std::size_t first = 0; first < batch.gains.size(); first += kLanes) {
    check_interrupt();
    const int lanes = std::min<std::size_t>(kLanes, batch.gains.size() - first);
    read_records(network, batch, first, lanes, raw, plain);
    signal.reshape(batch.length, 0);
    append_channel(signal, plain);
    if (network.notch) {
      remove_lines(*network.notch, signal, spare);
      std::swap(signal, spare);
      quantise(signal, network.trace);
      std::copy_n(signal[0], batch.length, notched.begin());
    }
    apply(network.denoiser, signal, spare);
    if (!batch.denoise) classify(network, notched, plain, signal, spare);
    for (int lane = 0; lane < lanes; ++lane) {
      float* results = &batch.results[(first + lane) * signal.length];
      for (int t = 0; t < signal.length; ++t) results[t] = signal[0][t][lane];
    }
  }
}

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

template <>
void unhelix::radio::run<unhelix::UNHELIX_ISA::kIsa>(const Network& network, const Batch& batch) {
  UNHELIX_ISA::run_network(network, batch);
}
