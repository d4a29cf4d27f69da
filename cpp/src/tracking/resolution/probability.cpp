#include "tracking/resolution/probability.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "tracking/tuning.hpp"

namespace unhelix {

Evidence evidence(const Candidate& c, const Context& context) {
  const float odds = c.score + context.prior, per_layer = 3.f / c.layers;
  return {std::min(odds, 40.f) / 15,
          std::clamp(odds, -8.f, 8.f) / 4,
          context.vertex,
          std::max(context.prior, -10.f) / 4,
          per_layer,
          float(c.layers == 3),
          std::min(context.overlaps, 3) / 2.f,
          std::min(c.chi2 / c.ndf(), 5.f) / 2,
          std::min(c.holes, 4) * per_layer,
          context.shared * per_layer,
          std::min(c.missed_inside, 2) / 2.f,
          c.missed_outside / 2.f,
          c.kinks ? 1 / (1 + std::max(c.since_kink, 0.f) / 8) : 0,
          std::min(c.weak_hits * per_layer, 3.f),
          std::min(c.close_calls * per_layer, 3.f),
          std::min(c.on_beam, 5.f) / 3,
          context.displaced ? std::min(context.softness, 1.5f) : 0,
          std::min(c.trimmed, 4) / 2.f,
          float(context.far),
          float(context.displaced),
          std::min(c.score / float(c.layers + c.trimmed - 2), 8.f) / 4,
          std::min(c.seed_score, 10.f) / 5,
          std::min(1 - c.least_curvature / std::max(std::abs(c.curvature), 1e-9f), 1.5f),
          std::min(c.least_hit_score, 6.f) / 3,
          5 * std::min(context.troubled, 0.25f),
          std::log(std::clamp(context.pt, 0.15f, 2.f)),
          float(context.soft)};
}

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
  // Collisions that show one track tell how many show none (Good and Turing).
  const int reach = std::min(int(tuning::kLoneDistance * bins_per_mm_), kBins / 4);
  int lone = 1;
  for (int i = reach; i < kBins - reach; ++i) {
    lone += (counts_[i] == 1) & (below_[i + reach + 1] - below_[i - reach] == 1);
  }
  unseen_ = std::min(tuning::kUnseenPerLone * float(lone) / float(total_), tuning::kMostUnseen);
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
  const float seen = std::lerp(relative(near), relative(near + tuning::kBeamProfileWidth), unseen_);
  const float even = tuning::kUnseenTracks + 0.02f * total_;
  return std::log((seen + even) / (total_ - own + even));
}

}  // namespace unhelix
