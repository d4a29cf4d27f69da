// The radio trigger's networks, evaluated on many records at once.
//
// A fixed-point network whose sums stay below 2^24 steps is exact in single precision, so its
// scores depend neither on the instruction set nor on the order of the additions.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "unhelix/isa.hpp"

namespace unhelix::radio {

/// The samples of a trace, which is the shortest record, and of the mean that is its pedestal.
inline constexpr int kSamples = 128;
/// The classifier's second summary of a channel is its sum over time times this.
inline constexpr float kSumScale = 1.0f / 32;

/// A fixed-point format. Values saturate, then round to the nearest step, ties upward.
struct Format {
  float low, high;
  float step;  ///< a power of two
};

/// Rounding of the input, convolution, bias, rectifier and max pooling, in that order.
struct Layer {
  int taps, inputs, outputs;
  std::vector<float> kernel;  ///< [tap][input][output]
  std::vector<float> bias;    ///< [output]
  bool padded;                ///< zeros beyond both ends keep the length
  bool rectified;
  int pool;
  std::optional<Format> format;

  int convolved(int length) const { return padded ? length : length - taps + 1; }
};

/// The linear filter that removes the lines. Its matrices are [input][output], of `kSamples` each.
struct Notch {
  Layer filter;              ///< takes the samples beyond a record's ends for zero
  std::vector<float> end;    ///< predicts, from a record's last samples, what those would add
  std::vector<float> trace;  ///< the whole filter with both ends, for a record of `kSamples`
};

/// With a notch, a network gives scores along a stream. Without, its head gives one for a trace.
struct Network {
  Format centred;  ///< of a sample less the pedestal, once the gain's power of two has scaled it
  Format trace;    ///< of a sample in units of the noise RMS, before and behind the notch
  std::optional<Notch> notch;
  std::vector<Layer> denoiser;    ///< may be empty
  std::vector<Layer> classifier;  ///< reads the denoised, the notched and the plain samples
  std::optional<Format> summary;  ///< of the classifier's channels before they are summed
  std::vector<Layer> head;        ///< reads each channel's maximum, then each one's sum

  /// Throws std::invalid_argument unless each layer fits the one before it.
  void check() const;
  /// How many scores a record of `length` samples has. Throws if it cannot be that long.
  int scores(int length) const;
};

struct Batch {
  int length;                     ///< samples of a record
  std::span<const float> counts;  ///< [record][sample], finite, on any pedestal
  std::span<const float> gains;   ///< [record], one over the noise RMS
  bool denoise;                   ///< stop behind the denoiser
  std::span<float> results;       ///< [record][score], or [record][denoised sample]
};

/// Fill the results of `batch`, for a network that has passed `check`.
template <Isa>
void run(const Network& network, const Batch& batch);

}  // namespace unhelix::radio
