#include "tracking/following/trim.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "tracking/tuning.hpp"

namespace unhelix {
namespace {

/// How many of the first hits to drop: the run that falls furthest short of `least` a layer.
std::ptrdiff_t doubtful_run(const auto& hits, float least, float support) {
  std::ptrdiff_t count = 0, run = 0;
  float sum = support, worst = 0;
  int layer = -1;
  for (const TrackHit& hit : hits) {
    if (hit.score == kSeedHit) break;
    if (hit.layer != layer) sum += hit.score - least;
    layer = hit.layer;
    ++count;
    if (sum <= worst) worst = sum, run = count;
  }
  return run;
}

/// From 0 for a firm hit to 1. Written without a comparison, which would be mispredicted.
float weakness(float score) {
  const float share = score * (1 / tuning::kFirmHitScore);
  return 0.5f * (1 + std::abs(share - 1) - std::abs(share));
}

}  // namespace

Trimmed trim(std::span<TrackHit> hits, const Iteration& iteration, float first_support) {
  const auto first = doubtful_run(hits, tuning::kLeastFirstScore, first_support);
  const auto end =
      std::ssize(hits) - doubtful_run(hits | std::views::reverse, iteration.least_last_score, 0);
  Trimmed kept{0, 0, 0, kSeedHit};
  for (int layer = -1; const TrackHit hit : hits.subspan(first, end - first)) {
    hits[kept.hits++] = hit;
    // Overlap hits have one score, which counts once.
    const bool fresh = std::exchange(layer, hit.layer) != hit.layer;
    kept.layers += fresh;
    kept.least = std::min(kept.least, hit.score);
    kept.weak += float(fresh) * weakness(hit.score);
  }
  return kept;
}

}  // namespace unhelix
