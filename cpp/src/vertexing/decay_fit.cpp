#include "vertexing/decay_fit.hpp"

#include <algorithm>
#include <cmath>

namespace unhelix::vertexing {
namespace {

/// Parallel tracks do not say where along them they meet: that error stops at this many mm.
constexpr double kMaxError = 1000;
/// No track is known better than this at a vertex, in mm: single precision has rounded its errors.
constexpr double kLeastError = 1e-3;
/// The fit ends once a step changes the chi2 by less than this.
constexpr double kTolerance = 0.02;
constexpr int kMaxSteps = 12;
/// No step is longer than this, in mm.
constexpr double kMaxStep = 50;
/// In an uneven field a helix stands for a track within so many mm. A fit that goes further is
/// repeated, so many times at most.
constexpr double kHelixReach = 10;
constexpr int kMaxRepeats = 2;

}  // namespace

void DecayFit::linearise(Leg& leg) const {
  const auto [d0, z0, phi, slope, k] = leg.refitted.values;
  const auto [x, y, z] = position_.values;
  const double sin_phi = std::sin(phi), cos_phi = std::cos(phi);
  const double u = x * cos_phi + y * sin_phi, w = y * cos_phi - x * sin_phi - d0;
  const double radius = std::max(std::sqrt(square(k * u) + square(1 - k * w)), 1e-9);
  const double sine = k * u / radius, cosine = (1 - k * w) / radius;
  const double turn = std::atan2(sine, cosine), s = turn / k;
  const double tangent_x = cos_phi * cosine - sin_phi * sine,
               tangent_y = sin_phi * cosine + cos_phi * sine;
  const double sag = cosine > 0 ? square(sine) / (1 + cosine) / k : (1 - cosine) / k;
  // How each parameter moves the track's point across the track, and the vertex's foot along it.
  const Vector<5> across{{cosine, 0, sine * (1 / k + d0), 0, sag / k}};
  const Vector<5> arc{{-sine, 0, d0 * cosine - sag, 0, (sine - turn) / (k * k)}};
  for (int i = 0; i < 5; ++i) {
    leg.per_track(0, i) = across[i];
    leg.per_track(1, i) = slope * arc[i];
  }
  leg.per_track(1, kZ0) = 1, leg.per_track(1, kSlope) = s;
  leg.per_vertex = {{tangent_y, -tangent_x, 0, slope * tangent_x, slope * tangent_y, -1}};
  leg.phi = phi + turn;
  leg.phi_per_track = k * arc + Vector<5>{{0, 0, 1, 0, s}};

  const Helix& measured = leg.measured;
  leg.residual = Vector<2>{{(k * (u * u + w * w) - 2 * w) / (1 + radius), z0 + slope * s - z}} +
                 leg.per_track * (measured.parameters - leg.refitted);
  const Matrix<5, 2> spread = measured.covariance * leg.per_track.transposed();
  Matrix<2, 2> variance = leg.per_track * spread;
  for (const int i : {0, 1}) variance(i, i) = std::abs(variance(i, i)) + square(kLeastError);
  variance(0, 0) += square(leg.blur), variance(1, 1) += square(leg.blur) * (1 + square(slope));
  const double most = 0.9999 * std::sqrt(variance(0, 0) * variance(1, 1));
  variance(0, 1) = variance(1, 0) = std::clamp(variance(0, 1), -most, most);
  leg.weight = inverse(variance);
  leg.gain = spread * leg.weight;
}

double DecayFit::fit(std::span<const std::int32_t> members, const Vector<3>& start,
                     std::span<const float> blurs) {
  legs_.resize(members.size());
  position_ = start;
  for (int repeats = 0; repeats <= kMaxRepeats; ++repeats) {
    const Vector<3> from = position_;
    for (std::size_t i = 0; i < members.size(); ++i) {
      legs_[i].track = members[i];
      legs_[i].blur = blurs.empty() ? 0 : blurs[i];
      legs_[i].measured = paths_.helix(members[i], from);
      legs_[i].refitted = legs_[i].measured.parameters;
    }
    converge();
    const Vector<3> moved = position_ - from;
    if (paths_.are_helices() || dot(moved, moved) < square(kHelixReach)) break;
  }
  return chi2_;
}

void DecayFit::converge() {
  for (int steps = 0; steps < kMaxSteps; ++steps) {
    Matrix<3, 3> information, bending;
    for (const int i : {0, 1, 2}) information(i, i) = 1 / square(kMaxError);
    Vector<3> pull;
    for (Leg& leg : legs_) {
      linearise(leg);
      const Matrix<3, 2> weighted = leg.per_vertex.transposed() * leg.weight;
      information += weighted * leg.per_vertex;
      pull += weighted * leg.residual;
      const Vector<3> tangent{{-leg.per_vertex(0, 1), leg.per_vertex(0, 0), 0}};
      bending += (leg.weight * leg.residual)[0] * leg.refitted[kK] * tangent * tangent.transposed();
    }
    // Circles that graze, as after a conversion, part only at second order. Without that term the
    // steps would jump to and fro along them.
    if (const double part = bending(0, 0) + bending(1, 1); part > 0) {
      const Vector<3> tangent{{-legs_[0].per_vertex(0, 1), legs_[0].per_vertex(0, 0), 0}};
      information += part * tangent * tangent.transposed();
    }
    covariance_ = inverse(information);
    Vector<3> step = -1 * covariance_ * pull;
    const double gained = -dot(step, pull), length = std::sqrt(dot(step, step));
    if (length > kMaxStep) step = kMaxStep / length * step;
    position_ += step;
    chi2_ = 0;
    for (Leg& leg : legs_) {
      const Vector<2> left = leg.residual + leg.per_vertex * step;
      const Vector<5>& measured = leg.measured.parameters;
      Vector<5> refitted = measured - leg.gain * left;
      // A fit that makes no sense must not turn a track round, or straighten it.
      refitted[kK] = measured[kK] * std::clamp(refitted[kK] / measured[kK], 0.1, 10.);
      leg.phi += dot(leg.phi_per_track, refitted - leg.refitted) +
                 refitted[kK] * (leg.per_vertex(0, 0) * step[1] - leg.per_vertex(0, 1) * step[0]);
      leg.refitted = refitted;
      chi2_ += dot(left, leg.weight * left);
    }
    if (gained < kTolerance) break;
  }
}

Vector<3> DecayFit::momentum(const Leg& leg) const {
  return leg.measured.gev_per_mm / std::abs(leg.refitted[kK]) *
         Vector<3>{{std::cos(leg.phi), std::sin(leg.phi), leg.refitted[kSlope]}};
}

std::pair<Matrix<3, 3>, Matrix<3, 3>> DecayFit::momentum_errors(const Leg& leg) const {
  const Vector<3> p = momentum(leg), per_phi{{-p[1], p[0], 0}};
  const double k = leg.refitted[kK];
  Matrix<3, 5> per_track = per_phi * leg.phi_per_track.transposed();
  per_track(2, kSlope) += leg.measured.gev_per_mm / std::abs(k);
  for (const int axis : {0, 1, 2}) per_track(axis, kK) -= p[axis] / k;
  const Matrix<5, 3> spread = leg.measured.covariance * per_track.transposed();
  const Matrix<3, 2> through_gain = per_track * leg.gain;
  const Matrix<1, 3> tangent{{-leg.per_vertex(0, 1), leg.per_vertex(0, 0), 0}};
  return {per_track * spread - through_gain * (leg.per_track * spread),
          k * per_phi * tangent - through_gain * leg.per_vertex};
}

void DecayFit::write(Decays& out) const {
  Vector<3> sum;
  Matrix<3, 3> sum_covariance, sum_per_vertex;
  for (const Leg& leg : legs_) {
    const Vector<3> p = momentum(leg);
    const auto [covariance, per_vertex] = momentum_errors(leg);
    sum += p, sum_covariance += covariance, sum_per_vertex += per_vertex;
    out.tracks.push_back(leg.track);
    append(out.momenta, p);
    append(out.momentum_covariance, covariance);
    append(out.momentum_per_vertex, per_vertex);
  }
  // The variance of a function with these gradients in the vertex and in the summed momentum.
  const auto variance = [&](Vector<3> per_vertex, const Vector<3>& per_momentum) {
    per_vertex += sum_per_vertex.transposed() * per_momentum;
    return std::max(dot(per_momentum, sum_covariance * per_momentum) +
                        dot(per_vertex, covariance_ * per_vertex),
                    square(kLeastError));
  };
  out.offsets.push_back(std::int32_t(out.tracks.size()));
  append(out.position, position_);
  append(out.covariance, covariance_);
  out.chi2.push_back(chi2_);

  const auto [x, y, z] = position_.values;
  const double pt = std::max(std::sqrt(square(sum[0]) + square(sum[1])), 1e-9);
  const double c = sum[0] / pt, s = sum[1] / pt, slope = sum[2] / pt;
  const double d0 = y * c - x * s, flight = x * c + y * s;
  const Vector<3> turn{{-s / pt, c / pt, 0}}, steepen{{-slope * c / pt, -slope * s / pt, 1 / pt}};
  append(out.impact, Vector<2>{{d0, z - slope * flight}});
  append(
      out.impact_variance,
      Vector<2>{{variance({{-s, c, 0}}, -flight * turn),
                 variance({{-slope * c, -slope * s, 1}}, -flight * steepen - slope * d0 * turn)}});
}

}  // namespace unhelix::vertexing
