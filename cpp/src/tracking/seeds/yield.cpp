#include "tracking/seeds/yield.hpp"

#include <algorithm>
#include <bit>

#include "tracking/tuning.hpp"

namespace unhelix {
namespace {

/// The share of the middle layer's azimuth at which its partners plainly are not there.
float uncovered_share(const HitIndex& index, const LayerTriplets& triplets) {
  const std::uint32_t live = index.density[triplets.middle].live;
  int dead = 0, all = 0;
  for (const auto* partners : {&triplets.inner, &triplets.outer}) {
    for (const Partner& partner : *partners) {
      const Density& other = index.density[partner.layer];
      dead += other.partial ? std::popcount(live & ~other.live) : 0;
      all += std::popcount(live);
    }
  }
  return float(dead) / float(std::max(all, 1));
}

}  // namespace

std::uint32_t worthwhile_bins(const Search& search, const EventStatistics& statistics,
                              const LayerTriplets& triplets, bool first) {
  const auto has_hits = [&](const Partner& p) { return statistics.left_on(p.layer) > 0; };
  if (statistics.left_on(triplets.middle) == 0 || std::ranges::none_of(triplets.outer, has_hits) ||
      std::ranges::none_of(triplets.inner, has_hits)) {
    return 0;
  }
  const Iteration& iteration = search.iteration;
  if (first && !iteration.starts_late) return triplets.bins;

  const HitIndex& index = search.index;
  const auto doublets = [&](const std::vector<Partner>& partners, int bin) {
    float sum = 0;
    for (const auto& [layer, slid, needs] : partners) {
      const Density& density = index.density[layer];
      sum += needs[bin].window * density.along[needs[bin].bin] * density.concentration *
             float(statistics.left_on(layer)) / float(index.layers[layer].size + 1);
    }
    return sum;
  };
  const float holes = std::max(statistics.hole_rate(), uncovered_share(index, triplets));
  const float bins_per_mm = search.geometry.surfaces[triplets.middle].bins_per_mm;
  std::uint32_t bins = triplets.essential;
  for (int bin = 0; bin < Surface::kBins; ++bin) {
    if (!(triplets.bins >> bin & 1)) continue;
    const auto& [always, once, twice] = triplets.share[bin];
    const float inner = doublets(triplets.inner, bin), outer = doublets(triplets.outer, bin);
    float gain = always + holes * (once + holes * twice), work = inner + outer;
    if (!iteration.from_beam) {
      // Such tracks do not go where most hits are, and many of their doublets agree.
      const float hits = index.density[triplets.middle].along[bin] / bins_per_mm;
      gain *= triplets.traffic[bin] * float(index.indexed) / hits;
      work += tuning::kDisplacedTripletCost * inner * outer;
    }
    bins |= std::uint32_t(gain > iteration.least_yield * work) << bin;
  }
  return bins;
}

}  // namespace unhelix
