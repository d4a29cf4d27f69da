// A cosmic ray is found as two tracks that leave one perigee in opposite directions.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "unhelix/floating_point.hpp"
#include "unhelix/vertexing.hpp"
#include "vertexing/matrix.hpp"

namespace unhelix {
namespace {

using vertexing::square;

/// A half misses the beam by at least this chi2. Two tracks from the beam may well be back to back.
constexpr double kLeastD0Chi2 = 25;
/// The five parameters of the two halves differ by no more than this chi2.
constexpr double kMaxChi2 = 40;
/// Whatever their errors, their directions differ by no more than this many rad in each angle.
constexpr double kMaxAngle = 0.05;
/// The matter between the halves' first hits adds these errors to d0 and z0 in mm, to the angles in
/// rad, and to q/p as a share of itself.
constexpr double kOffsetError = 0.1, kAngleError = 1e-3, kMomentumError = 0.02;

}  // namespace

std::vector<std::int32_t> find_cosmic_rays(const FittedTracks& tracks, const Beam& beam) {
  const QuietFloatingPoint quiet;
  constexpr double kPi = std::numbers::pi;
  struct Half {
    std::int32_t track;
    double phi, theta, q_over_p;
  };
  std::vector<Half> down, up;
  for (std::int32_t i = 0; i < std::int32_t(tracks.size()); ++i) {
    const float phi = tracks.phi[i], variance = tracks.covariance[25 * i];
    const double miss = tracks.d0[i] + beam.x * std::sin(phi) - beam.y * std::cos(phi);
    if (!(variance > 0 && square(miss) > kLeastD0Chi2 * (variance + square(beam.width)))) continue;
    const double theta = 2 * std::atan(std::exp(-double(tracks.eta[i])));
    const Half half{i, std::remainder(phi, 2 * kPi), theta,
                    tracks.charge[i] * std::sin(theta) / tracks.pt[i]};
    // The upper half is turned round, as the ray ran. A level ray is tried both ways.
    if (std::sin(half.phi) < kMaxAngle) down.push_back(half);
    if (std::sin(half.phi) > -kMaxAngle)
      up.push_back({i, half.phi + kPi, kPi - theta, -half.q_over_p});
  }
  std::ranges::stable_sort(up, {}, &Half::theta);

  std::vector<std::int32_t> other(tracks.size(), -1);
  for (const Half& a : down) {
    for (auto b = std::ranges::lower_bound(up, a.theta - kMaxAngle, {}, &Half::theta);
         b != up.end() && b->theta < a.theta + kMaxAngle; ++b) {
      const double turn = std::remainder(a.phi - b->phi, 2 * kPi);
      if (std::abs(turn) > kMaxAngle) continue;
      const auto term = [&](int parameter, double difference, double added) {
        return square(difference) /
               (tracks.covariance[25 * a.track + 6 * parameter] +
                tracks.covariance[25 * b->track + 6 * parameter] + square(added));
      };
      double chi2 = term(0, tracks.d0[a.track] + tracks.d0[b->track], kOffsetError) +
                    term(1, tracks.z0[a.track] - tracks.z0[b->track], kOffsetError) +
                    term(2, turn, kAngleError) + term(3, a.theta - b->theta, kAngleError);
      if (tracks.bent) chi2 += term(4, a.q_over_p - b->q_over_p, kMomentumError * a.q_over_p);
      if (chi2 < kMaxChi2) other[a.track] = b->track, other[b->track] = a.track;
    }
  }
  return other;
}

}  // namespace unhelix
