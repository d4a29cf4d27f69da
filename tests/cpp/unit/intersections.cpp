// Where helices meet layers and points.
#include <doctest/doctest.h>

#include "lanes.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

double distance(const oracle::Vec& a, const oracle::Vec& b) {
  return std::sqrt((a - b).dot(a - b));
}

/// The same path, taken the other way.
oracle::Track reversed(const oracle::Track& t) {
  return {t.at, t.phi + std::numbers::pi, -t.k, -t.t};
}

/// A cylinder and a disc that a track from near the beam meets after about 250 mm.
std::array<Layer, 2> layers_ahead(const oracle::Track& track) {
  return {toy::cylinder(280, 2000), toy::disc(float(track.at.z + 250 * track.t), 1, 900)};
}

bool reaches(const oracle::Track& track, const Layer& layer) {
  Ints lanes = everywhere(true);
  reach_to(helix_of(track), Surface(layer, 0), true, lanes);
  return bits(lanes) != 0;
}

void check_arrival(const oracle::Track& track, const Layer& layer, bool outward) {
  const Helix h = helix_of(track);
  Ints lanes = everywhere(true);
  const Floats reach = reach_to(h, Surface(layer, 0), outward, lanes);
  const oracle::Track got = track_of(moved(h, step_by(h.k, reach))),
                      exact = toy::on_layer(track, layer);
  CHECK(bits(lanes) == kAllLanes);
  CHECK(distance(got.at, exact.at) < 1e-3);
  CHECK(std::abs((got - exact)[1]) < 2e-6);
}

}  // namespace

TEST_CASE("a helix meets a cylinder and a disc, outward and inward") {
  for (const oracle::Track& track : kTracks) {
    CAPTURE(track.k);
    for (const Layer& layer : layers_ahead(track)) {
      CAPTURE(layer.disc);
      check_arrival(track, layer, true);
      const Layer inner =
          layer.disc ? toy::disc(float(track.at.z), 1, 900) : toy::cylinder(70, 2000);
      check_arrival(reversed(toy::on_layer(track, layer)), inner, false);
    }
  }
}

TEST_CASE("a helix misses the layers that are behind it or beyond its turn") {
  const oracle::Track soft{{30, 0, 0}, 0, 5e-3, 1};  // it turns back at a radius of 402 mm
  CHECK(reaches(soft, toy::cylinder(300, 2000)));
  CHECK(!reaches(soft, toy::cylinder(410, 2000)));
  CHECK(!reaches(soft, toy::cylinder(20, 2000)));
  CHECK(reaches(soft, toy::disc(200, 1, 900)));
  CHECK(!reaches(soft, toy::disc(-200, 1, 900)));
  CHECK(!reaches({{30, 0, 0}, 0, 0, 0}, toy::disc(200, 1, 900)));
}

TEST_CASE("a helix passes closest to a point where that lies square to it") {
  for (const oracle::Track& track : kTracks) {
    const oracle::Track exact = toy::on_layer(track, layers_ahead(track)[0]);
    const oracle::Vec point = exact.at + exact.left() * 12;
    const Helix h = helix_of(track);
    const Helix there = moved(h, step_by(h.k, reach_to(h, all(point.x), all(point.y))));
    CHECK(distance(track_of(there).at, exact.at) < 1e-3);
    CHECK(std::abs(impact(there, float(point.x), float(point.y))[0] - 12) < 1e-3);
  }
}

TEST_CASE("a chord with a curvature gives the helix at both of its ends") {
  for (const oracle::Track& from : kTracks) {
    const oracle::Track to = toy::on_layer(from, toy::cylinder(200, 2000));
    const Chord chord(position_of(from.at), position_of(to.at));
    for (const oracle::Track* end : {&from, &to}) {
      const auto off = track_of(chord.helix(position_of(end->at), all(from.k), end == &to)) - *end;
      CHECK(std::abs(off[1]) < 1e-5);
      CHECK(std::abs(off[4]) < 1e-5);
    }
  }
}

TEST_CASE("the planner's probes cross the layers that a particle does, in its order") {
  const Geometry geometry(toy::tracker());
  const Probe probe{6e-4, 20, 30, 2};
  const oracle::Track track{{0, probe.d0, probe.z0}, 0, probe.curvature, probe.cot_theta};
  std::vector<Crossing> path;
  geometry.crossings(probe, path);
  // It leaves the barrel after five cylinders, and the end cap after four discs.
  REQUIRE(path.size() == 9);
  oracle::Track now = track.after(50, {});
  for (const Crossing& crossing : path) {
    now = toy::on_layer(now, geometry.surfaces[crossing.surface]);
    CHECK(std::abs(crossing.r - now.at.r()) < 1e-3);
    CHECK(std::abs(crossing.z - now.at.z) < 1e-3);
  }
}

}  // namespace unhelix::UNHELIX_ISA
