#include "vertexing/helix.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "physics/constants.hpp"
#include "unhelix/interrupt.hpp"

namespace unhelix::vertexing {
namespace {

/// Of a track's state at one place.
enum Coordinate { kX, kY, kZ, kHeading, kRise };

/// A step through the field is about this long in mm, unless that takes more than so many.
constexpr double kStep = 40, kMaxSteps = 50;
/// A track is best known within this arc in mm, and this turn, of its perigee.
constexpr double kMaxArc = 2000, kMaxTurn = 1.5;
/// In the end caps the radial field can cancel the bending. This share of it is kept.
constexpr double kLeastBending = 0.01;
/// This distance in mm is beyond any map of the field.
constexpr float kFar = 1e6;
constexpr double kMaxSlope = 2e4;  // beyond any track's; keeps a nonsense one finite

Helix at_perigee(const FittedTracks& tracks, std::size_t track, float field) {
  const double slope = std::sinh(double(tracks.eta[track])), secant2 = 1 + slope * slope;
  const double bend = -double(kGeVPerTeslaMm) * field,
               k = bend * tracks.charge[track] / tracks.pt[track];
  Matrix<5, 5> given, change;
  std::copy_n(&tracks.covariance[25 * track], 25, given.values.begin());
  change(kD0, 0) = change(kZ0, 1) = change(kPhi, 2) = 1;
  change(kSlope, 3) = -secant2;
  change(kK, 3) = -k * slope;
  change(kK, 4) = bend * std::sqrt(secant2);
  return {{{tracks.d0[track], tracks.z0[track], tracks.phi[track], slope, k}},
          change * given * change.transposed(),
          std::abs(bend)};
}

/// The arc after which the error across a track stops falling.
double arc_to_waist(const Helix& helix) {
  constexpr double kStride = 10;
  const auto variance = [&](double s) {
    const Vector<5> across{{1, 0, s, 0, 0.5 * s * s}};
    return dot(across, helix.covariance * across);
  };
  const double end = std::min(kMaxArc, kMaxTurn / std::abs(helix.parameters[kK]));
  double arc = 0;
  while (arc + kStride < end && variance(arc + kStride) < variance(arc)) arc += kStride;
  return arc;
}

/// The curvature that a track of this slope has in the central field.
double central_k(const Helix& perigee, double slope) {
  const auto& p = perigee.parameters;
  return p[kK] * std::sqrt((1 + square(slope)) / (1 + square(p[kSlope])));
}

}  // namespace

Circle<float> Helix::circle() const {
  const auto p = [&](int i) { return float(parameters[i]); };
  const auto c = [&](int i, int j) { return float(covariance(i, j)); };
  return {std::sin(p(kPhi)),
          std::cos(p(kPhi)),
          p(kD0),
          p(kZ0),
          p(kSlope),
          p(kK),
          {c(kD0, kD0), 2 * c(kD0, kPhi), c(kPhi, kPhi) + c(kD0, kK), c(kPhi, kK), c(kK, kK) / 4},
          {c(kZ0, kZ0), 2 * c(kZ0, kSlope), c(kSlope, kSlope)},
          float(gev_per_mm / std::abs(parameters[kK])),
          0,
          kAnywhere * kAnywhere,
          1,
          1};
}

Paths::Paths(const FittedTracks& tracks, const Magnet& magnet)
    : tracks_(tracks),
      central_field_(magnet.field),
      field_(magnet.map),
      origin_x_(magnet.origin_x),
      origin_y_(magnet.origin_y),
      paths_(tracks.size()) {}

const Paths::Path& Paths::path(std::int32_t track) const {
  std::unique_ptr<Path>& made = paths_[track];
  if (made) return *made;
  const Helix perigee = at_perigee(tracks_, track, central_field_);
  made = std::make_unique<Path>(Path{perigee, {}, perigee});
  if (are_helices()) return *made;
  check_interrupt();
  const auto [d0, z0, phi, slope, k] = perigee.parameters.values;
  const Vector<5> start{{-d0 * std::sin(phi), d0 * std::cos(phi), z0, phi, slope}};
  made->known = advanced(perigee, start, arc_to_waist(perigee));
  made->helix = touching(perigee, made->known);
  return *made;
}

Helix Paths::helix(std::int32_t track, const Vector<3>& point) const {
  const auto& [perigee, known, best] = path(track);
  if (are_helices()) return best;
  const double x = point[0] - known[kX], y = point[1] - known[kY];
  const double cosine = std::cos(known[kHeading]), sine = std::sin(known[kHeading]);
  const double k = best.parameters[kK];
  const double arc = std::atan2(k * (x * cosine + y * sine), 1 - k * (y * cosine - x * sine)) / k;
  return touching(perigee, advanced(perigee, known, std::clamp(arc, -kMaxArc, kMaxArc)));
}

/// Per unit of arc in the bending plane.
Vector<5> Paths::rates(const Helix& perigee, const Vector<5>& state) const {
  const double x = state[kX] + origin_x_, y = state[kY] + origin_y_;
  const double r = std::max(std::sqrt(x * x + y * y), 1e-6);
  const double slope = std::clamp(state[kRise], -kMaxSlope, kMaxSlope);
  const double cosine = std::cos(state[kHeading]), sine = std::sin(state[kHeading]);
  // A track whose numbers make no sense may have been stepped to no finite place.
  const auto within = [](double at) { return std::abs(at) < kFar ? float(at) : kFar; };
  const auto [bz, br] = field_.at(within(r), within(state[kZ]));
  const double ahead = br * (x * cosine + y * sine) / r, left = br * (y * cosine - x * sine) / r;
  const double k = central_k(perigee, slope);
  return {{cosine, sine, slope, k * (bz - slope * ahead), -k * left * (1 + square(slope))}};
}

/// By Kutta's rule of third order.
Vector<5> Paths::advanced(const Helix& perigee, Vector<5> state, double arc) const {
  const double length = std::abs(arc) * std::sqrt(1 + square(state[kRise]));
  const double steps = std::min(std::ceil(length / kStep), kMaxSteps), step = arc / steps;
  for (int i = 0; i < steps; ++i) {
    const Vector<5> first = rates(perigee, state);
    const Vector<5> middle = rates(perigee, state + step / 2 * first);
    const Vector<5> last = rates(perigee, state + step * (2 * middle - first));
    state += step / 6 * (first + 4 * middle + last);
  }
  return state;
}

/// The helix with the track's place, direction and curvature.
Helix Paths::touching(const Helix& perigee, const Vector<5>& state) const {
  const Vector<5> rate = rates(perigee, state);
  const double slope = rate[kZ], central = central_k(perigee, slope);
  const double felt = rate[kHeading] / central;
  const double bending = std::abs(felt) > kLeastBending ? felt : kLeastBending;
  const double k = central * bending;
  const double u = state[kX] * rate[kX] + state[kY] * rate[kY],
               w = state[kY] * rate[kX] - state[kX] * rate[kY];
  const double turn = std::atan2(k * u, 1 + k * w);
  const double d0 = (2 * w + k * (u * u + w * w)) / (1 + std::hypot(k * u, 1 + k * w));
  const Vector<5> parameters{{d0, state[kZ] - slope * turn / k, state[kHeading] - turn, slope, k}};
  // All that the uneven field has changed grows with the curvature.
  Vector<5> changed = parameters - perigee.parameters;
  changed[kPhi] = std::remainder(changed[kPhi], 2 * std::numbers::pi);
  Matrix<5, 5> change;
  for (int i = 0; i < 5; ++i)
    change(i, i) = 1, change(i, kK) += changed[i] / perigee.parameters[kK];
  return {parameters, change * perigee.covariance * change.transposed(),
          perigee.gev_per_mm * std::abs(bending)};
}

}  // namespace unhelix::vertexing
