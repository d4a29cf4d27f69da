// How branches split and merge while seeds are followed.
#include <doctest/doctest.h>

#include "toy.hpp"
#include "tracking/following/vectorised/merge.hpp"
#include "tracking/geometry/resolutions.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

const oracle::Track kCentral{{1, 0, 0}, 0, 3e-4, 0.2};

/// The hits of `kCentral` on the eight cylinders, inside out.
std::vector<toy::Hit> central_hits() {
  std::vector<toy::Hit> hits;
  for (const Layer& layer : toy::tracker().layers) {
    if (!layer.disc) hits.push_back({toy::on_layer(kCentral, layer).at, false, 0.02f, 0.02f, 0});
  }
  return hits;
}

/// Follow seeds with these scores, which are all on the outermost three of `central_hits`.
Worker follow(const std::vector<toy::Hit>& hits, std::initializer_list<float> scores) {
  static const Geometry nominal(toy::tracker());
  toy::Event event;
  for (const toy::Hit& hit : hits) event.add(hit);
  HitIndex index;
  Geometry geometry = nominal;
  REQUIRE(index_hits<kIsa>(nominal, {event.x, event.y, event.z}, index));
  drop_claimed<kIsa>(geometry, index);  // it estimates the densities
  LayerTriplets triplets{};
  for (int l = 0; l < std::ssize(geometry.surfaces); ++l) {
    adapt_resolution(nominal.surfaces[l], index, index.layers[l], 0, geometry.surfaces[l]);
    index.density[l].mark_live(~0u, 1);
    if (!geometry.surfaces[l].disc) triplets.crossed.push_back(l);
  }
  const int inner = triplets.crossed[5], middle = triplets.crossed[6], outer = triplets.crossed[7];
  triplets.middle = middle, triplets.inner = {{inner, false}}, triplets.outer = {{outer, false}};
  const auto slot = [&](int layer) { return index.layers[layer].begin; };
  Worker worker;
  for (const float score : scores) {
    worker.seeds.push_back({slot(inner), slot(middle), slot(outer), inner, outer, score, 0,
                            float(kCentral.k), 1e-10f, 0});
  }
  const Seeder::Config config{.field = 2};
  const Iteration iteration = plan_iterations(geometry, config)[0];
  follow_seeds<kIsa>({geometry, config, iteration, index, Sliding::no, tuning::kHoleScore},
                     triplets, worker);
  return worker;
}

}  // namespace

TEST_CASE("of the branches that took the same last two hits, only the best goes on") {
  const auto branches = [](Floats score, Ints last_but_one, Ints last) {
    Branches b{};
    b.alive = everywhere(true), b.score = score;
    take_way(b, b.alive, last_but_one), take_way(b, b.alive, last);
    return b;
  };
  Branches both[] = {branches(Floats{5, 9, 4, 3}, Ints{40, 40, 41, 40}, Ints{70, 70, 70, 71}),
                     branches(Floats{7, 6, 1, 2}, Ints{40, 41, 70, 40}, Ints{70, 70, 40, 70})};
  both[1].rank[3] = 1;  // it took its last hit on another layer
  Merger().merge(both, 0);
  CHECK(bits(both[0].alive) == 0b1010);
  CHECK(bits(both[1].alive) == 0b1110);
}

TEST_CASE("the seeds of one track give one candidate") {
  const Worker found = follow(central_hits(), {3, 4, 5, 6, 7, 8});
  REQUIRE(found.candidates.size() == 1);
  CHECK(found.candidates[0].layers == 8);
  CHECK(found.candidates[0].seed_score == 8);
}

TEST_CASE("a track keeps its own hit although another one lies nearer to its seed") {
  // The track is turned on the sixth layer, and the other hit lies where it would have gone.
  std::vector<toy::Hit> hits = central_hits();
  hits.push_back(hits[4]);
  for (int i = 0; i < 5; ++i) hits[i] = hits[i].shifted(0, 1.2e-3 * (360 - hits[i].at.r()));
  const Worker found = follow(hits, {8});
  REQUIRE(!found.candidates.empty());
  const Candidate best = std::ranges::max(found.candidates, {}, &Candidate::score);
  REQUIRE(best.hits == 8);
  for (int i = 0; i < 8; ++i) CHECK(found.hits[best.first_hit + i].point == i);
}

}  // namespace unhelix::UNHELIX_ISA
