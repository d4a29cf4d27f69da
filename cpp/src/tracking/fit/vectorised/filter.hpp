// A linear Kalman filter and smoother, for a track's deviation from a reference trajectory.
//
// They work in double precision, so that they can start from knowing nothing, and mix strips of
// 30 mm with pixels of 3 um.
#pragma once

#include <array>
#include <span>

#include "simd/doubles.hpp"
#include "simd/lanes.hpp"

namespace unhelix::UNHELIX_ISA::fit {

/// Offset across the track in the bending plane, azimuth, curvature in the central field, z, and
/// dz per transverse path: all of the track going inward.
enum Parameter { kV, kPhi, kK, kZ, kT, kParameters };

template <class Number>
using VectorOf = std::array<Number, kParameters>;
template <class Number>
using MatrixOf = std::array<VectorOf<Number>, kParameters>;
using Vector = VectorOf<Floats>;
using Matrix = MatrixOf<Floats>;
using FineVector = VectorOf<Doubles>;
using FineMatrix = MatrixOf<Doubles>;

inline FineVector fine(const Vector& v) {
  return {to_doubles(v[0]), to_doubles(v[1]), to_doubles(v[2]), to_doubles(v[3]), to_doubles(v[4])};
}
inline Vector rounded(const FineVector& v) {
  return {to_floats(v[0]), to_floats(v[1]), to_floats(v[2]), to_floats(v[3]), to_floats(v[4])};
}

inline Doubles inner(const FineVector& a, const FineVector& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3] + a[4] * b[4];
}
inline FineVector times(const FineMatrix& m, const FineVector& v) {
  return {inner(m[0], v), inner(m[1], v), inner(m[2], v), inner(m[3], v), inner(m[4], v)};
}

/// Replace a symmetric matrix by map * it * transpose(map).
inline void transform(FineMatrix& symmetric, const FineMatrix& map) {
  FineMatrix half;
  for (int i = 0; i < kParameters; ++i) half[i] = times(symmetric, map[i]);
  for (int i = 0; i < kParameters; ++i) {
    for (int j = 0; j <= i; ++j) symmetric[j][i] = symmetric[i][j] = inner(half[i], map[j]);
  }
}

/// Add `variance` times the outer product of `direction` to a symmetric matrix.
/// Only its first `kUsed` components may differ from zero.
template <int kUsed = kParameters>
[[gnu::always_inline]] inline void widen(FineMatrix& symmetric, const FineVector& direction,
                                         Doubles variance) {
#pragma GCC unroll 5
  for (int i = 0; i < kUsed; ++i) {
    const Doubles scaled = variance * direction[i];
#pragma GCC unroll 5
    for (int j = 0; j <= i; ++j) symmetric[j][i] = symmetric[i][j] += scaled * direction[j];
  }
}

/// What may happen to a track on a step, at random.
enum Disturbance { kTurn, kDip, kSoften, kDisturbances };

/// A step inward, from one point of the reference to the next.
struct Transport {
  Matrix jacobian;  ///< The derivatives of the parameters at its end by those at its start.
  Vector offset;    ///< Where the first point's helix arrives, relative to the second's.
  /// The effect of a unit angle in the bending plane and out of it, and of losing all momentum.
  std::array<Vector, kDisturbances> effect;
  std::array<Floats, kDisturbances> variance;  ///< That of each, from ordinary scattering and loss.
  /// Those effects are for the mean place of the step's material. Its spread along the step adds
  /// this much to the variance of v, of z and of phi, for each unit of the three variances.
  std::array<Floats, kDisturbances> blur;
  Floats x0;  ///< The radiation lengths that it crosses.
};

/// One coordinate of a hit.
struct Measurement {
  Floats per_v, per_z;  ///< Its derivatives by the track's offsets.
  Floats residual;      ///< Its distance from the reference, in mm.
  Floats variance;
};

/// A step's Jacobian times a deviation, without the entries that are always zero or one.
template <bool kUniformField>
[[gnu::always_inline]] inline FineVector carried(const FineMatrix& j, const FineVector& d) {
  const auto bent = [&](int i) {
    return j[i][kV] * d[kV] + j[i][kPhi] * d[kPhi] + j[i][kK] * d[kK];
  };
  const auto lifted = [&](int i) { return j[i][kPhi] * d[kPhi] + j[i][kK] * d[kK]; };
  const Doubles z = bent(kZ) + d[kZ] + j[kZ][kT] * d[kT];
  if (kUniformField) return {bent(kV), bent(kPhi), d[kK], z, d[kT]};
  return {bent(kV) + j[kV][kT] * d[kT], bent(kPhi) + j[kPhi][kT] * d[kT], lifted(kK), z,
          lifted(kT) + d[kT]};
}

struct Belief {
  FineVector deviation;
  FineMatrix covariance;

  /// `extra` adds to the variances of the step's disturbances.
  template <bool kUniformField = false>
  [[gnu::flatten]] void advance(const Transport& step,
                                const std::array<Floats, kDisturbances>& extra) {
    FineMatrix jacobian, half;
#pragma GCC unroll 5
    for (int i = 0; i < kParameters; ++i) jacobian[i] = fine(step.jacobian[i]);
    deviation = carried<kUniformField>(jacobian, deviation);
#pragma GCC unroll 5
    for (int i = 0; i < kParameters; ++i) {
      deviation[i] += to_doubles(step.offset[i]);
      half[i] = carried<kUniformField>(jacobian, covariance[i]);
    }
#pragma GCC unroll 5
    for (int i = 0; i < kParameters; ++i) {
      const FineVector row = carried<kUniformField>(
          jacobian, {half[0][i], half[1][i], half[2][i], half[3][i], half[4][i]});
      for (int j = 0; j <= i; ++j) covariance[j][i] = covariance[i][j] = row[j];
    }
    disturb<kZ + 1>(step, kTurn, extra[kTurn], kV);
    disturb<kT + 1>(step, kDip, extra[kDip], kZ);
    disturb<kK + 1>(step, kSoften, extra[kSoften], kPhi);
  }

  template <int kUsed>
  void disturb(const Transport& step, Disturbance by, Floats extra, Parameter blurred) {
    const Floats variance = step.variance[by] + extra;
    widen<kUsed>(covariance, fine(step.effect[by]), to_doubles(variance));
    covariance[blurred][blurred] += to_doubles(variance * step.blur[by]);
  }
};

/// What the hits say about two unknowns that the model holds at zero: the gradient of the log of
/// the likelihood, and the covariance of that gradient.
struct Evidence {
  Floats a, b;
  Floats aa, ab, bb;

  /// The fall in chi2 if each is given a prior of this variance.
  Floats gain(float variance) const {
    const Floats first = aa + 1 / variance, slope = ab / first;
    const Floats second = at_least(bb - slope * ab, 0) + 1e-5f * bb + 1 / variance;
    return a * a / first + square(b - slope * a) / second;
  }
};

/// A hit with the step that leads to it, as the filter sees them.
struct Site {
  Transport step;  ///< The step from the next site outward.
  std::array<Measurement, 2> measured;
  Ints used;                                ///< The hit has weight.
  Ints one_dimensional;                     ///< Its second coordinate has none.
  Floats extra_u;                           ///< This adds to the variance of the first coordinate.
  std::array<Floats, kDisturbances> extra;  ///< These add to the variances of the step.

  // Left by the filter, for the smoother.
  struct Update {
    FineVector gain;
    Doubles weight, pull;  ///< One over the innovation's variance, and that times the innovation.
  };
  std::array<Update, 2> updates;
  Belief filtered;

  // Left by the smoother.
  Vector smoothed;
  Evidence misplaced;  ///< The evidence for shifts of the hit's two coordinates.
  Evidence kinked;     ///< The evidence for a turn and a dip on the step.
  Evidence softened;   ///< That for a loss of momentum on the step. Only `a` and `aa` are set.
};

struct Quality {
  Floats chi2;
  Floats breadth;  ///< With chi2 it makes minus twice the log of the likelihood.
};

/// Filter from the last site to the first, after which `belief` is that at the first.
template <bool kUniformField>
Quality filter(std::span<Site> sites, Belief& belief, bool for_smoother) {
  Doubles chi2{};
  Floats breadth{};
  for (auto site = sites.rbegin(); site != sites.rend(); ++site) {
    if (site != sites.rbegin()) belief.advance<kUniformField>(site->step, site->extra);
    for (int axis = 0; axis < 2; ++axis) {
      const Ints measures = axis == 0 ? site->used : site->used & ~site->one_dimensional;
      const Doubles used = to_doubles(zero_unless(measures, splat(1.f)));
      const Measurement& m = site->measured[axis];
      const Doubles per_v = to_doubles(m.per_v), per_z = to_doubles(m.per_z);
      const auto read = [&](const FineVector& v) { return v[kV] * per_v + v[kZ] * per_z; };
      FineVector link;
      for (int i = 0; i < kParameters; ++i) link[i] = read(belief.covariance[i]);
      const Doubles variance =
          read(link) + to_doubles(axis == 0 ? m.variance + site->extra_u : m.variance);
      const Doubles weight = used / variance;
      const Doubles innovation = to_doubles(m.residual) - read(belief.deviation),
                    pull = weight * innovation;
      chi2 += pull * innovation;
      for (int i = 0; i < kParameters; ++i) belief.deviation[i] += link[i] * pull;
      widen(belief.covariance, link, Doubles{} - weight);
      if (!for_smoother) continue;
      breadth += zero_unless(measures, rough_log(at_least(to_floats(variance), 1e-20f)));
      for (auto& component : link) component = component * weight;
      site->updates[axis] = {link, weight, pull};
    }
    if (for_smoother) site->filtered = belief;
  }
  return {at_least(to_floats(chi2), 0), breadth};
}

/// Bryson and Frazier's smoother. It carries outward the gradient of the log of the likelihood of
/// the hits further in, which also tells what any change to the model would gain.
inline void smooth(std::span<Site> sites) {
  FineVector gradient{};
  FineMatrix information{};
  for (Site& site : sites) {
    FineVector smoothed = times(site.filtered.covariance, gradient);
    for (int i = 0; i < kParameters; ++i) smoothed[i] += site.filtered.deviation[i];
    site.smoothed = rounded(smoothed);

    std::array<Doubles, 2> shift, shift_variance;
    FineVector with_second{};  // the covariance of the gradient with shift[1]
    for (const int axis : {1, 0}) {
      const auto& [gain, weight, pull] = site.updates[axis];
      const Doubles per_v = to_doubles(site.measured[axis].per_v),
                    per_z = to_doubles(site.measured[axis].per_z);
      const FineVector informed = times(information, gain);
      shift[axis] = pull - inner(gain, gradient);
      shift_variance[axis] = weight + inner(gain, informed);
      gradient[kV] += per_v * shift[axis];
      gradient[kZ] += per_z * shift[axis];
      FineVector with;
      for (int i = 0; i < kParameters; ++i) with[i] = Doubles{} - informed[i];
      with[kV] += per_v * shift_variance[axis];
      with[kZ] += per_z * shift_variance[axis];
      for (int i = 0; i < kParameters; ++i) {
        information[kV][i] += per_v * with[i];
        information[kZ][i] += per_z * with[i];
        information[i][kV] -= informed[i] * per_v;
        information[i][kZ] -= informed[i] * per_z;
      }
      if (axis == 1) with_second = with;
    }
    site.misplaced = {to_floats(shift[0]), to_floats(shift[1]), to_floats(shift_variance[0]),
                      -to_floats(inner(site.updates[0].gain, with_second)),
                      to_floats(shift_variance[1])};

    const FineVector turn = fine(site.step.effect[kTurn]), dip = fine(site.step.effect[kDip]),
                     soften = fine(site.step.effect[kSoften]), dipped = times(information, dip);
    site.kinked = {to_floats(inner(turn, gradient)), to_floats(inner(dip, gradient)),
                   to_floats(inner(turn, times(information, turn))), to_floats(inner(turn, dipped)),
                   to_floats(inner(dip, dipped))};
    site.softened.a = to_floats(inner(soften, gradient));
    site.softened.aa = to_floats(inner(soften, times(information, soften)));

    FineMatrix back;
    for (int i = 0; i < kParameters; ++i) {
      for (int j = 0; j < kParameters; ++j) back[i][j] = to_doubles(site.step.jacobian[j][i]);
    }
    gradient = times(back, gradient);
    transform(information, back);
  }
}

}  // namespace unhelix::UNHELIX_ISA::fit
