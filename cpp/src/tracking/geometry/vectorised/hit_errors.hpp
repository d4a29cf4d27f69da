// The errors of hits: their own if the event has them, or else their layer's.
#pragma once

#include "tracking/geometry/vectorised/shape.hpp"
#include "unhelix/seeder.hpp"

namespace unhelix::UNHELIX_ISA {

/// No stereo point slides further than this, in mm.
inline constexpr float kMaxSlideMm = 300;
/// A point that slid is off along the strips by this share of its slide, since the gap between its
/// two sensors is not known exactly.
inline constexpr float kSlideSpread = 0.08f;
/// It is off across the strips by this share, since their angle is known only for the whole layer.
inline float lean_spread(const Surface& s) { return s.along(0.045f, 0.02f); }

/// A covariance in the frame of a layer, or of a strip, in mm2.
struct Spread {
  Floats uu, uv, vv;
};

/// The spread of the crossing, from the covariance of the track's offsets to its left and along z.
[[gnu::always_inline]] inline Spread project(const Projection& p, Floats left, Floats both,
                                             Floats z) {
  const Floats u_left = p.u_per_left * left + p.u_per_z * both,
               u_z = p.u_per_left * both + p.u_per_z * z;
  const Floats v_left = p.v_per_left * left + p.v_per_z * both,
               v_z = p.v_per_left * both + p.v_per_z * z;
  return {at_least(p.u_per_left * u_left + p.u_per_z * u_z, 0),
          p.v_per_left * u_left + p.v_per_z * u_z,
          at_least(p.v_per_left * v_left + p.v_per_z * v_z, 0)};
}

struct HitErrors {
  Floats variance_u, variance_v;  ///< Across its strip and along it, in mm2.
  Floats cosine, sine;            ///< Of the angle by which the strip is turned from v toward u.
  bool tilted;                    ///< Otherwise that angle is zero.

  /// Turn a pair of components from the layer's frame into the strip's.
  [[gnu::always_inline]] void turn(Floats& u, Floats& v) const {
    if (tilted) v = cosine * v + sine * std::exchange(u, cosine * u - sine * v);
  }

  [[gnu::always_inline]] Projection turned(Projection p) const {
    turn(p.u_per_left, p.v_per_left), turn(p.u_per_z, p.v_per_z);
    return p;
  }

  /// The spread of the hit's offset in the strip's frame, given the track's in the layer's.
  [[gnu::always_inline]] Spread with(Spread track) const {
    Floats vu = track.uv;
    turn(track.uu, vu), turn(track.uv, track.vv);
    turn(track.uu, track.uv), turn(vu, track.vv);
    return {abs(track.uu) + variance_u, track.uv, abs(track.vv) + variance_v};
  }

  /// The errors of a stereo point that has been slid back by so many mm.
  [[gnu::always_inline]] HitErrors after_slide(const Surface& s, Floats slide) const {
    if (!s.stereo) return *this;
    return {variance_u + square(lean_spread(s) * slide), variance_v + square(kSlideSpread * slide),
            cosine, sine, tilted};
  }
};

/// Rounding must not take the determinant of a nearly singular spread to zero.
inline Floats determinant(const Spread& s) {
  return max(s.uu * s.vv - square(s.uv), kLeastVarianceLeft * s.uu * s.vv);
}

/// The chi2 of a hit's offset from a track whose crossing has this spread.
[[gnu::always_inline]] inline Floats chi2_of(Offset off, const Spread& track,
                                             const HitErrors& errors) {
  errors.turn(off.u, off.v);
  const Spread s = errors.with(track);
  const Floats det = determinant(s);
  return (square(off.u) * det + square(off.v * s.uu - off.u * s.uv)) / (det * s.uu);
}

[[gnu::always_inline]] inline HitErrors layer_errors(const Surface& s) {
  return {splat(square(s.sigma_u)), splat(square(s.sigma_v)), splat(1.f), Floats{}, false};
}

/// A column's values at some points. Where it has none, or NaN, the value is `otherwise`.
inline Floats given_or(std::span<const float> column, Ints points, Floats otherwise) {
  if (column.empty()) return otherwise;
  const Floats given = gather(column.data(), points);
  return given == given ? given : otherwise;
}

/// The errors of the event's `points`, whose layers state these resolutions and add this variance.
[[gnu::noinline]] inline HitErrors own_errors(const Points& event, Ints points, Floats sigma_u,
                                              Floats sigma_v, Floats extra) {
  const auto variance = [&](std::span<const float> column, Floats stated) {
    return square(clamp(given_or(column, points, stated), kLeastSigmaMm, kMostSigmaMm)) + extra;
  };
  HitErrors errors{variance(event.sigma_u, sigma_u), variance(event.sigma_v, sigma_v), splat(1.f),
                   Floats{}, !event.angle.empty()};
  if (!errors.tilted) return errors;
  // A strip that is turned by pi is the same strip.
  const Floats half_turns = given_or(event.angle, points, Floats{}) * (1 / kPi);
  const Floats whole = to_floats(to_ints(half_turns + copysign(splat(0.5f), half_turns)));
  const Floats half = (kPi / 2) * (half_turns - whole), tangent = half * tan_ratio(square(half));
  const Floats inverse = 1 / (1 + square(tangent));
  errors.cosine = (1 - square(tangent)) * inverse, errors.sine = 2 * tangent * inverse;
  return errors;
}

}  // namespace unhelix::UNHELIX_ISA
