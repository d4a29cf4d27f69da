// Crossed strips: the two sides of a stereo module, given as single strips.
//
// One long strip is hard to tell from chance, but two that cross on the track are as good as a
// point. They are paired here, along each track's own direction, so that the point does not slide.
#pragma once

#include <vector>

#include "tracking/following/vectorised/window.hpp"

namespace unhelix::UNHELIX_ISA {

/// `begin`, `add` the strips in the windows, then read each window's `best`.
class StripPairs {
 public:
  struct Pair {
    std::int32_t first = 0, second = 0;  ///< The slots of the strips, or 0 if there is no pair.
    float chi2 = 0;                      ///< The chi2 of their two measurements.
    float determinant = 1;  ///< That of the spread of their crossing point about the track, mm4.
  };

  struct Strip {
    std::int32_t slot;
    float offset;                ///< From the track, across the strip, in mm.
    float variance;              ///< The strip's own variance in that direction, in mm2.
    float cosine, sine;          ///< Of its angle.
    float depth;                 ///< The r or z of its sensor, in mm.
    std::int32_t previous = -1;  ///< The strip that was added to the same window before it.
  };

  void begin(int windows) {
    strips_.clear();
    last_.assign(windows, -1);
    best_.assign(windows, {});
  }

  /// The track's crossing has the covariance (uu, uv, vv). A pair must have a chi2 below `gate`,
  /// and cross at a sine above `least_sine`.
  void add(int window, Strip b, std::array<float, 3> spread, float least_sine, float gate) {
    const auto [uu, uv, vv] = spread;
    const auto shared = [&](const Strip& one, const Strip& other) {
      return one.cosine * other.cosine * uu + one.sine * other.sine * vv -
             (one.cosine * other.sine + one.sine * other.cosine) * uv;
    };
    b.previous = std::exchange(last_[window], std::int32_t(strips_.size()));
    int tried = 0;
    for (int i = b.previous; i >= 0 && tried < kMostTried; i = strips_[i].previous, ++tried) {
      const Strip& a = strips_[i];
      const float crossing = a.sine * b.cosine - a.cosine * b.sine;
      if (std::abs(crossing) < least_sine || std::abs(a.depth - b.depth) < kSameSensorMm) continue;
      const float first = std::max(shared(a, a), 0.f) + a.variance, slope = shared(a, b) / first;
      const float second = std::max(shared(b, b) - slope * shared(a, b), 0.f) + b.variance;
      const float chi2 = square(a.offset) / first + square(b.offset - slope * a.offset) / second;
      if (chi2 < (best_[window].first ? best_[window].chi2 : gate)) {
        best_[window] = {a.slot, b.slot, chi2, first * second / square(crossing)};
      }
    }
    strips_.push_back(b);
  }

  const Pair& best(int window) const { return best_[window]; }

 private:
  /// A strip is tried with this many others, which only the core of a jet exceeds.
  static constexpr int kMostTried = 32;
  /// The two sides of a module may be glued back to back.
  static constexpr float kSameSensorMm = tuning::kSensorSpacingMm / 2;

  std::vector<Strip> strips_;
  std::vector<std::int32_t> last_;
  std::vector<Pair> best_;
};

}  // namespace unhelix::UNHELIX_ISA
