// Where seeds are looked for. These rules save time and hardly change the tracks, so the tests
// count the bins that are searched.
#include <doctest/doctest.h>

#include <functional>
#include <numeric>

#include "simd/lanes.hpp"
#include "toy.hpp"
#include "tracking/seeds/yield.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

/// The toy tracker, with the plans of a search down to 0.5 GeV.
struct Planned {
  const Geometry geometry{toy::tracker()};
  const Seeder::Config config{.field = 2, .min_pt = 0.5f};
  Plans plans{geometry, config};
  const Layout busy{LayerSet().set(), {}, false};
};

Planned& planned() {
  static Planned shared;
  return shared;
}

int count_bins(const SeedingStep& step, auto&& bins_of) {
  int count = 0;
  for (const LayerTriplets& triplets : step) count += std::popcount(std::invoke(bins_of, triplets));
  return count;
}

/// The bins that each step of an iteration searches, if every layer is evenly filled with so many
/// hits, and the tracks so far have had so many holes each.
std::vector<int> searched_bins(std::size_t iteration, const Layout& layout, int hits,
                               int holes = 0) {
  Planned& p = planned();
  HitIndex index;
  for (const Surface& surface : p.geometry.surfaces) {
    index.layers.push_back({.size = hits});
    Density& density = index.density.emplace_back();
    density.along.fill(float(hits) / (surface.v_max - surface.v_min));
    density.live = ~0u;
  }
  const Search search{p.geometry, p.config,    p.plans.iterations[iteration],
                      index,      Sliding::no, tuning::kHoleScore};
  EventStatistics statistics(p.geometry, p.config);
  statistics.begin_event(), statistics.begin_iteration(index);
  Candidate track{};
  track.hits = track.layers = 8, track.holes = holes;
  for (int i = 0; i < 100; ++i) statistics.add(search.iteration, track, {});
  std::vector<int> counts;
  for (const SeedingStep& step : *p.plans.steps(iteration, layout)) {
    counts.push_back(count_bins(step, [&](const LayerTriplets& triplets) {
      return worthwhile_bins(search, statistics, triplets, counts.empty());
    }));
  }
  return counts;
}

/// The bins of the steps after the first two, which are for tracks with holes.
int spare_bins(int hits, int holes) {
  const std::vector<int> counts = searched_bins(0, planned().busy, hits, holes);
  return std::accumulate(counts.begin() + 2, counts.end(), 0);
}

/// So many hits on a layer that no step pays for its doublets.
constexpr int kSwamped = 10'000'000;

}  // namespace

TEST_CASE("in a busy event the first step leaves the bins with few of its tracks to the second") {
  Layout quiet = planned().busy;
  quiet.quiet = true;
  const SeedingStep &few = planned().plans.steps(0, planned().busy)->front(),
                    &every = planned().plans.steps(0, quiet)->front();
  CHECK(count_bins(few, &LayerTriplets::bins) < 0.9 * count_bins(every, &LayerTriplets::bins));
  REQUIRE(few.size() == every.size());
  for (std::size_t i = 0; i < few.size(); ++i) {
    for_each_bit(every[i].bins & ~few[i].bins,
                 [&](int bin) { CHECK(every[i].share[bin][0] < 0.5f); });
  }
}

TEST_CASE("the steps for tracks with holes search less where hits are many or holes are rare") {
  CHECK(spare_bins(20'000, 0) < spare_bins(10, 0) / 4);
  CHECK(spare_bins(20'000, 0) < spare_bins(20'000, 1) / 2);
  CHECK(spare_bins(kSwamped, 0) == 0);
}

TEST_CASE("the first step and the one near the beam are searched however crowded the event is") {
  const auto steps = planned().plans.steps(0, planned().busy);
  const std::vector<int> counts = searched_bins(0, planned().busy, kSwamped);
  CHECK(counts[0] == count_bins((*steps)[0], &LayerTriplets::bins));
  CHECK(counts[1] > count_bins((*steps)[1], &LayerTriplets::bins) / 3);
  // Soft tracks cost too much for that.
  CHECK(searched_bins(1, planned().busy, kSwamped)[1] == 0);
}

TEST_CASE(
    "so are the triplets that stand in for a missing hit, where only three layers measure points") {
  Layout layout = planned().busy;
  for (std::size_t i = 0; i < planned().geometry.surfaces.size(); ++i) {
    layout.long_strips[i] = planned().geometry.surfaces[i].r_max > 120;
  }
  const std::vector<int> counts = searched_bins(0, layout, kSwamped);
  for (const int step : {2, 3, 4}) CHECK(counts[step] > 0);
}

}  // namespace unhelix::UNHELIX_ISA
