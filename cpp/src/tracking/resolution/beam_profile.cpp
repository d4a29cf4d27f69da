#include "tracking/resolution/beam_profile.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "tracking/tuning.hpp"

namespace unhelix {

BeamProfile::BeamProfile(const Seeder::Config& config)
    : low_(config.beam_z - config.max_z0),
      bins_per_mm_(kBins / (2 * config.max_z0 + tuning::kBeamWidth)),
      counts_(kBins),
      below_(kBins + 1) {}

int BeamProfile::bin(float z0) const {
  return int(std::clamp((z0 - low_) * bins_per_mm_, 0.f, kBins - 1.f));
}

void BeamProfile::clear() {
  if (std::exchange(total_, 0) > 0) std::ranges::fill(counts_, 0);
}

void BeamProfile::add(float z0, float error) {
  if (error > tuning::kUsefulZ0Error) return;
  ++counts_[bin(z0)], ++total_;
}

void BeamProfile::finish() {
  if (total_ < 2) return;
  std::partial_sum(counts_.begin(), counts_.end(), below_.begin() + 1);
}

float BeamProfile::score(float z0, float error, bool added) const {
  if (total_ < 2) return 0;
  const int own = added && error <= tuning::kUsefulZ0Error;
  // The tracks near it, then those around, then an even spread: each stands in for collisions that
  // the narrower one has not seen.
  const auto relative = [&](float half_width) {
    const int low = bin(z0 - half_width), high = bin(z0 + half_width) + 1;
    return float(below_[high] - below_[low] - own) * kBins / float(high - low);
  };
  const float near = 1.5f * error + tuning::kVertexWidth;
  const float seen =
      std::lerp(relative(near), relative(near + tuning::kBeamProfileWidth), tuning::kUnseenShare);
  const float even = tuning::kUnseenTracks + tuning::kStrayCollisions * total_;
  return std::log((seen + even) / (total_ - own + even));
}

}  // namespace unhelix
