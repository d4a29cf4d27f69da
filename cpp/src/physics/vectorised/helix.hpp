// Helices, one a lane, in a form that stays finite for straight tracks and at eta = 0.
#pragma once

#include "simd/lanes.hpp"

namespace unhelix::UNHELIX_ISA {

struct Position {
  Floats x, y, z;
};

inline Position operator-(const Position& a, const Position& b) {
  return {a.x - b.x, a.y - b.y, a.z - b.z};
}
inline Position operator*(const Position& a, Floats times) {
  return {a.x * times, a.y * times, a.z * times};
}
inline Floats dot(const Position& a, const Position& b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}
inline Position cross(const Position& a, const Position& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

/// A point on a helix and the way on from it, which may be inward.
struct Helix {
  Floats x, y, z;           ///< The point, in mm.
  Floats cos_phi, sin_phi;  ///< The direction in the bending plane.
  Floats k;                 ///< The curvature, positive to the left, in 1/mm.
  Floats t;                 ///< The change of z per transverse path: cot(theta) when going outward.
};

/// This limit on the curvature, in 1/mm, keeps the helix of a nonsense track finite.
inline constexpr float kMaxCurvature = 0.05f;
/// This limit on |cot(theta)|, which is |eta| = 7.6, does the same.
inline constexpr float kMaxSlope = 1e3f;

/// The helix after a filter's small corrections: across the track, to its azimuth, k, z and t.
inline Helix corrected(const Helix& h, Floats across, Floats turn, Floats k, Floats z, Floats t) {
  turn = clamp(turn, -0.3f, 0.3f);
  const Floats cosine = cosine_of(turn * turn);
  return {h.x - across * h.sin_phi,
          h.y + across * h.cos_phi,
          h.z + z,
          h.cos_phi * cosine - turn * h.sin_phi,
          h.sin_phi * cosine + turn * h.cos_phi,
          clamp(h.k + k, -kMaxCurvature, kMaxCurvature),
          clamp(h.t + t, -kMaxSlope, kMaxSlope)};
}

/// A filter starts from this variance of its direction, in rad2. It says next to nothing, yet
/// leaves single precision enough digits.
inline constexpr float kUnknownAngleVariance = 2e-3f;
/// The same for a curvature that is guessed to be about this.
inline Floats unknown_variance(Floats curvature) { return square(0.4f * abs(curvature) + 1e-4f); }
/// Rounding in an update must not take a variance to zero or below.
inline constexpr float kLeastVarianceLeft = 1e-6f;

/// ACTS's d0, of a helix that has come inward to its closest approach to the beam.
inline Floats impact(const Helix& h, float beam_x, float beam_y) {
  return (h.x - beam_x) * h.sin_phi - (h.y - beam_y) * h.cos_phi;
}

/// Offset of a hit from a helix, once the helix is unraveled to a point.
struct Residual {
  Floats radial;  ///< Across the track in the bending plane, in mm.
  Floats axial;   ///< Along z, in mm.
  Floats ahead;   ///< How far along the track the hit lies, in mm.
};

/// The paper's (R, L) relative to the helix's own, for a hit near the helix's current point.
inline Residual unravel(const Helix& h, const Position& hit) {
  const Floats dx = hit.x - h.x, dy = hit.y - h.y;
  const Floats ahead = dx * h.cos_phi + dy * h.sin_phi;
  const Floats across = dy * h.cos_phi - dx * h.sin_phi;
  return {across - 0.5f * h.k * ahead * ahead, hit.z - h.z - h.t * ahead, ahead};
}

/// A move along a helix.
struct Step {
  Floats along, across;       ///< The move in the frame of its start, in mm.
  Floats cos_turn, sin_turn;  ///< The turn of the direction.
  Floats arc;                 ///< The transverse path, in mm.
  Floats sagging;             ///< `across` per unit curvature, in mm2.
};

/// Steps are measured by `reach` = (2 / k) tan(turn / 2), in which a circle is rational. None
/// turns further than this tangent allows.
inline constexpr float kMaxHalfTurnTangent = 1.5f;

/// No step reaches further than this, in mm.
inline constexpr float kMaxReachMm = 1e4f;

inline Step step_by(Floats k, Floats reach) {
  const Floats q = 0.5f * k * reach, q2 = q * q, inverse = 1 / (1 + q2);
  const Floats along = reach * inverse;
  return {along,
          along * q,
          (1 - q2) * inverse,
          k * along,
          reach * atan_ratio(q2),
          0.5f * along * reach};
}

inline Helix moved(const Helix& h, const Step& s) {
  return {h.x + s.along * h.cos_phi - s.across * h.sin_phi,
          h.y + s.along * h.sin_phi + s.across * h.cos_phi,
          h.z + h.t * s.arc,
          h.cos_phi * s.cos_turn - h.sin_phi * s.sin_turn,
          h.sin_phi * s.cos_turn + h.cos_phi * s.sin_turn,
          h.k,
          h.t};
}

/// The reach at which the helix passes closest to (x, y) in the bending plane.
inline Floats reach_to(const Helix& h, Floats x, Floats y) {
  const Floats dx = x - h.x, dy = y - h.y;
  const Floats ahead = dx * h.cos_phi + dy * h.sin_phi;
  const Floats inner = 1 - h.k * (dy * h.cos_phi - dx * h.sin_phi);
  return 2 * ahead / at_least(inner + sqrt(square(inner) + square(h.k * ahead)), 0.05f);
}

/// The reach at which the helix gets to `z`, taking its |t| to be at least `least_slope`.
inline Floats reach_along_z(const Helix& h, Floats z, float least_slope) {
  const Floats arc = clamp((z - h.z) / nonzero(h.t, least_slope), -kMaxReachMm, kMaxReachMm);
  return arc * tan_ratio(at_most(square(0.5f * h.k * arc), 1.2f));
}

/// The straight line from one hit to another.
struct Chord {
  Floats dx, dy, dz;       ///< Its components, in mm.
  Floats length, inverse;  ///< Its length in the bending plane in mm, and one over that.

  Chord(const Position& a, const Position& b)
      : dx(b.x - a.x),
        dy(b.y - a.y),
        dz(b.z - a.z),
        length(sqrt(at_least(dx * dx + dy * dy, 1e-2f))),
        inverse(1 / length) {}

  /// The slope of the helix that leaves the chord at an angle with this sine.
  Floats cot_theta(Floats sine) const {
    constexpr float kSteepest = 400;  // beyond |eta| = 6.5
    return clamp(dz * inverse * chord_per_arc(at_most(sine * sine, 0.5f)), -kSteepest, kSteepest);
  }

  /// The helix of curvature `k` that spans the chord, at its start or its `end`, which is `at`.
  Helix helix(const Position& at, Floats k, bool end) const {
    const Floats sine = clamp((end ? 0.5f : -0.5f) * k * length, -0.7f, 0.7f);
    const Floats cosine = cosine_of(sine * sine), x = dx * inverse, y = dy * inverse;
    return {at.x, at.y, at.z, x * cosine - y * sine, y * cosine + x * sine, k, cot_theta(sine)};
  }
};

template <class Point>
inline Floats radius(const Point& p) {
  return sqrt(at_least(p.x * p.x + p.y * p.y, 1e-2f));
}

}  // namespace unhelix::UNHELIX_ISA
