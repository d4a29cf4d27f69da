// The field lookup.
#include <doctest/doctest.h>

#include "lanes.hpp"

namespace unhelix::UNHELIX_ISA {

TEST_CASE("each lane gets the field between the nodes of a map") {
  const oracle::Solenoid solenoid{0.2};
  const Field field(toy::map_of(solenoid));
  const Floats r{0, 12.5f, 333, 999}, z{0, -1987.5f, 741, 1999};
  const FieldComponents b = field_at(field, r, z);
  for (int i = 0; i < kLanes; ++i) {
    const oracle::Vec exact = solenoid.at({r[i], 0, z[i]});
    // A straight line misses a parabola by an eighth of its second difference.
    CHECK(std::abs(b.z[i] - exact.z) < 4e-5);
    CHECK(std::abs(b.r[i] - exact.x) < 1e-6);
    CHECK(field.at(r[i], z[i]) == std::array{b.z[i], b.r[i]});
  }
}

TEST_CASE("beyond a map the field is as on its edge") {
  const oracle::Solenoid solenoid{0.2};
  const Field field(toy::map_of(solenoid));
  for (const float side : {-1, 1}) {
    const auto [bz, br] = field.at(1e6f, side * 1e6f);
    CHECK(std::abs(bz - solenoid.at({1000, 0, side * 2000}).z) < 1e-4);
    CHECK(std::abs(br - solenoid.at({1000, 0, side * 2000}).x) < 1e-4);
  }
}

TEST_CASE("a map that is no whole grid is refused") {
  FieldMap map = toy::map_of({});
  SUBCASE("a node is missing") { map.bz.pop_back(), map.br.pop_back(); }
  SUBCASE("there is no radial field") { map.br.clear(); }
  SUBCASE("it has no length") { map.z_max = map.z_min; }
  CHECK_THROWS_AS(Field{map}, std::invalid_argument);
}

TEST_CASE("the force on a helix is the Lorentz force") {
  const oracle::Solenoid solenoid{0.2};
  const oracle::Track track{{300, 200, 900}, 1.1, 7e-4, 1.5};
  const double path = 1e-3, arc = path / std::hypot(1, track.t);
  const oracle::Deviation change = track.after(path, solenoid) - track;
  const Force force = force_ahead(Field(toy::map_of(solenoid)), helix_of(track), Floats{});
  CHECK(std::abs(force.bending[0] - change[1] / (track.k * arc)) < 1e-4);
  CHECK(std::abs(force.lift[0] + change[4] / (track.k * arc * (1 + track.t * track.t))) < 1e-4);
}

}  // namespace unhelix::UNHELIX_ISA
