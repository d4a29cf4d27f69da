// The steps of the finder and of the fit, against finite differences.
#include <doctest/doctest.h>

#include "lanes.hpp"
#include "tracking/fit/vectorised/transport.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

/// How deviations at the start of a step show at its end. The first index is that of the start.
oracle::Table true_jacobian(const oracle::Track& from, const oracle::Track& to,
                            const oracle::Solenoid& field) {
  return oracle::derivatives(
      [&](const oracle::Deviation& d) {
        return (from + d).on_plane(to.at, to.ahead(), field) - to;
      },
      kTypical);
}

/// The track after about this much transverse path.
oracle::Track after_arc(oracle::Track track, double arc, const oracle::Solenoid& field) {
  for (int i = 0; i < 20; ++i) track = track.after(arc / 20 * std::hypot(1, track.t), field);
  return track;
}

/// Compare a step of the fit with the truth. `tolerance` is in units of `kTypical`.
void check_flight(const oracle::Track& from, const oracle::Solenoid& field, double tolerance) {
  Tracker tracker = toy::tracker();
  if (field.droop != 0) tracker.field_map = toy::map_of(field);
  const Geometry geometry(tracker);
  const oracle::Track to = after_arc(from, 120, field);
  fit::Transport step;
  const Helix there =
      fit::Transporter(geometry, 2).fly(helix_of(from), all(to.at.x), all(to.at.y), step);
  const oracle::Deviation miss = track_of(fit::deviated(there, step.offset)) - to;
  const oracle::Table exact = true_jacobian(from, to, field);
  for (int row = 0; row < 5; ++row) {
    CAPTURE(row);
    CHECK(std::abs(miss[row]) / kTypical[row] < tolerance);
    for (int column = 0; column < 5; ++column) {
      CAPTURE(column);
      const double error = step.jacobian[row][column][0] - exact[column][row];
      CHECK(std::abs(error) * kTypical[column] / kTypical[row] < tolerance);
    }
  }
}

}  // namespace

TEST_CASE("the finder's step carries the covariance") {
  for (const oracle::Track& from : kTracks) {
    CAPTURE(from.k);
    const oracle::Track to = after_arc(from, 120, {});
    oracle::Table jacobian = true_jacobian(from, to, {});
    // The finder leaves out that a deviation in the bending plane changes the path, and with it z.
    for (const int bending : {0, 1, 2}) jacobian[bending][3] = 0;
    oracle::Table carried;
    for (const auto& source : error_sources()) carried.push_back(mixture(jacobian, source));

    const Estimate start{helix_of(from), covariance_of(error_sources()), splat(1.f)};
    const Estimate end =
        start.after(step_by(start.helix.k, reach_to(start.helix, all(to.at.x), all(to.at.y))));
    CHECK(oracle::mismatch(table_of(end.c), table_of(covariance_of(carried))) < 1e-4);
  }
}

TEST_CASE("the finder's step follows an uneven field") {
  const oracle::Solenoid solenoid{0.2};
  const Field field(toy::map_of(solenoid));
  const oracle::Track from{{250, 150, 700}, 0.8, 7e-4, 1.5}, to = after_arc(from, 120, solenoid);
  Estimate e{helix_of(from), {}, splat(1.f)};
  e.enter_field(field, splat(120.f));
  e = e.after(step_by(e.helix.k, reach_to(e.helix, all(to.at.x), all(to.at.y))));
  const oracle::Deviation miss = track_of(e.helix) - to;
  CHECK(std::abs((from.on_plane(to.at, to.ahead()) - to)[0]) > 0.5);  // as a uniform field misses
  CHECK(std::abs(miss[0]) < 0.1);
  CHECK(std::abs(miss[1]) < 3e-4);
  CHECK(std::abs(miss[3]) < 0.05);
  CHECK(std::abs(miss[4]) < 3e-4);
  CHECK(std::abs(e.central_curvature()[0] / to.k - 1) < 3e-4);
}

TEST_CASE("scattering turns a track evenly in space, and keeps its momentum") {
  const oracle::Track track = kTracks[2];
  const double angle = 1e-3, secant = std::hypot(1, track.t);
  const auto turned = [&](const oracle::Column& by) {
    const double dip = std::atan(track.t) + by[1];
    return oracle::Track{track.at, track.phi + by[0] * secant, track.k / secant / std::cos(dip),
                         std::tan(dip)} -
           track;
  };
  const oracle::Table per_angle = oracle::derivatives(turned, {1e-5, 1e-5});
  oracle::Table sources = error_sources();
  Estimate e{helix_of(track), covariance_of(sources), splat(1.f)};
  e.scatter(Particle(e.helix.k, e.helix.t, 2), all(angle * angle));
  sources.insert(sources.end(), {mixture(per_angle, {angle, 0}), mixture(per_angle, {0, angle})});
  CHECK(oracle::mismatch(table_of(e.c), table_of(covariance_of(sources))) < 1e-4);
}

TEST_CASE("the fit's step has the true Jacobian in a uniform field") {
  for (const oracle::Track& from : kTracks) {
    CAPTURE(from.k);
    check_flight(from, {}, 2e-3);
  }
}

TEST_CASE("the fit's step has nearly the true Jacobian in an uneven field") {
  // It leaves out the field's gradient.
  check_flight({{350, 200, 900}, -2.4, 7e-4, -1.5}, {0.2}, 0.05);
  check_flight({{-100, 420, -700}, -1.2, -3e-4, 0.9}, {0.2}, 0.05);
}

}  // namespace unhelix::UNHELIX_ISA
