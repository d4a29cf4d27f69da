// Helices, one a lane, in a form that stays finite for straight tracks and at eta = 0.
#pragma once

#include "simd/lanes.hpp"
#include "tracking/geometry/geometry.hpp"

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
template <class Number>
struct HelixOf {
  Number x, y, z;
  Number cos_phi, sin_phi;
  Number k;  ///< curvature, positive to the left, 1/mm
  Number t;  ///< dz per transverse path: cot(theta) when going outward
};
using Helix = HelixOf<Floats>;

inline HelixOf<float> lane_of(const Helix& h, int i) {
  return {h.x[i], h.y[i], h.z[i], h.cos_phi[i], h.sin_phi[i], h.k[i], h.t[i]};
}

/// The helix after a filter's small corrections: across the track, to its azimuth, k, z and t.
inline Helix corrected(const Helix& h, Floats across, Floats turn, Floats k, Floats z, Floats t) {
  constexpr float kMaxCurvature = 0.05f;  // keeps the helix of a nonsense candidate finite
  turn = clamp(turn, -0.3f, 0.3f);
  const Floats cosine = cosine_of(turn * turn);
  return {h.x - across * h.sin_phi,
          h.y + across * h.cos_phi,
          h.z + z,
          h.cos_phi * cosine - turn * h.sin_phi,
          h.sin_phi * cosine + turn * h.cos_phi,
          clamp(h.k + k, -kMaxCurvature, kMaxCurvature),
          clamp(h.t + t, -1e3f, 1e3f)};
}

// A filter starts from variances that say next to nothing, yet leave single precision enough
// digits.
inline constexpr float kUnknownAngleVariance = 2e-3f;
inline Floats unknown_variance(Floats curvature) { return square(0.4f * abs(curvature) + 1e-4f); }
/// Rounding in an update must not take a variance to zero or below.
inline constexpr float kLeastVarianceLeft = 1e-6f;

/// ACTS's d0, of a helix that has come inward to its closest approach to the beam.
inline Floats impact(const Helix& h, float beam_x, float beam_y) {
  return (h.x - beam_x) * h.sin_phi - (h.y - beam_y) * h.cos_phi;
}

/// Offset of a hit from a helix, once the helix is unraveled to a point.
template <class Number>
struct Offset {
  Number radial;  ///< across the track in the bending plane, mm
  Number axial;   ///< along z, mm
  Number ahead;   ///< how far along the track the hit lies, mm
};
template <class Number>
Offset(Number, Number, Number) -> Offset<Number>;
using Residual = Offset<Floats>;

/// The paper's (R, L) relative to the helix's own, for a hit near the helix's current point.
template <class Track, class Hit>
inline auto unravel(const Track& h, const Hit& hit) {
  const auto dx = hit.x - h.x, dy = hit.y - h.y;
  const auto ahead = dx * h.cos_phi + dy * h.sin_phi;
  const auto across = dy * h.cos_phi - dx * h.sin_phi;
  return Offset{across - 0.5f * h.k * ahead * ahead, hit.z - h.z - h.t * ahead, ahead};
}

/// A move along a helix.
struct Step {
  Floats along, across;  ///< in the frame of its start
  Floats cos_turn, sin_turn;
  Floats arc;      ///< transverse path
  Floats sagging;  ///< `across` per unit curvature
};

/// Steps are measured by `reach` = (2 / k) tan(turn / 2), in which a circle is rational.
inline constexpr float kMaxHalfTurnTangent = 1.5f;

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

/// The reach to the middle of a layer. Lanes that do not get there are cleared in `reaches`.
inline Floats reach_to(const Helix& h, const Surface& surface, bool outward, Ints& reaches) {
  constexpr float kFarMm = 1e4f;
  Floats reach;
  if (surface.disc) {
    const Floats arc = clamp((surface.position - h.z) / nonzero(h.t, 1e-3f), -kFarMm, kFarMm);
    reach = arc * tan_ratio(at_most(square(0.5f * h.k * arc), 1.2f));
  } else {
    const Floats gap = square(surface.position) - (h.x * h.x + h.y * h.y);
    const Floats b = h.x * h.cos_phi + h.y * h.sin_phi;
    const Floats a = 1 + h.k * (h.y * h.cos_phi - h.x * h.sin_phi - 0.25f * h.k * gap);
    const Floats discriminant = b * b + a * gap, root = sqrt(at_least(discriminant, 0));
    reaches &= discriminant > 0;
    reach = gap / nonzero(outward ? b + root : b - root, 1e-3f);
  }
  reaches &= (reach > 0) & (reach < kFarMm) & (abs(h.k * reach) < 2 * kMaxHalfTurnTangent);
  return reaches ? reach : Floats{};
}

/// The straight line from one hit to another.
struct Chord {
  Floats dx, dy, dz;
  Floats length, inverse;  ///< in the bending plane

  Chord(const Position& a, const Position& b)
      : dx(b.x - a.x),
        dy(b.y - a.y),
        dz(b.z - a.z),
        length(sqrt(at_least(dx * dx + dy * dy, 1e-2f))),
        inverse(1 / length) {}

  /// Of the helix that leaves the chord at an angle with this sine.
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

/// How a helix meets a layer at its current point.
struct Incidence {
  Floats r, inverse_r;
  Floats outward;       ///< cosine of its angle to the radial line in the bending plane
  Floats sine;          ///< of that angle, unsigned
  Floats v;             ///< z on a cylinder, r on a disc
  Floats inverse_rate;  ///< transverse path per depth into the layer
  Floats slope;         ///< change of azimuthal position per depth; signed
  Floats radial_variance, axial_variance;  ///< of a hit's residuals, from its resolution alone
};

/// `r` is the helix's radius.
inline Incidence incidence(const Helix& h, const Surface& s, Floats r) {
  Incidence in;
  in.r = r;
  in.inverse_r = 1 / r;
  in.outward = (h.x * h.cos_phi + h.y * h.sin_phi) * in.inverse_r;
  const Floats sideways = (h.x * h.sin_phi - h.y * h.cos_phi) * in.inverse_r;
  in.sine = abs(sideways);
  in.v = s.disc ? r : h.z;
  const Floats inverse_rate = 1 / nonzero(s.disc ? h.t : in.outward, 0.15f);
  in.inverse_rate = abs(inverse_rate);
  in.slope = sideways * inverse_rate;
  const Floats cos2 = square(in.outward), sin2 = square(sideways);
  const float around = square(s.sigma_u), out = s.disc ? square(s.sigma_v) : 0;
  in.radial_variance = around * cos2 + out * sin2 + 1e-8f;
  in.axial_variance =
      square(h.t) * (around * sin2 + out * cos2) + (s.disc ? 1e-8f : square(s.sigma_v));
  return in;
}

inline Incidence incidence(const Helix& h, const Surface& s) { return incidence(h, s, radius(h)); }

/// The point `slide` mm along the strips from `at`, on a stereo layer.
inline Position slid(const Position& at, Floats slide, const Surface& s) {
  const Floats per_r = slide / radius(at), out = s.disc ? per_r : Floats{},
               round = s.stereo_angle * per_r;
  return {at.x + out * at.x - round * at.y, at.y + out * at.y + round * at.x,
          s.disc ? at.z : at.z + slide};
}

/// No stereo point slides further than this, in mm.
inline constexpr float kMaxSlideMm = 300;
// The errors of a point that slid, per mm: which side of which module it is on is not known.
inline constexpr float kCylinderLeanSpread = 0.02f, kDiscLeanSpread = 0.045f, kSlideSpread = 0.08f;

inline Incidence allow_for_slide(Incidence in, const Helix& h, Floats slide, const Surface& s) {
  in.radial_variance += square(slide * (s.disc ? kDiscLeanSpread : kCylinderLeanSpread));
  in.axial_variance += square(kSlideSpread * (s.disc ? slide * h.t : slide));
  return in;
}

/// The bin of `v` on a layer.
inline Ints bin_on(const Surface& s, Floats v) {
  return to_ints(clamp((v - s.v_min) * s.bins_per_mm, 0, Surface::kBins - 1));
}

}  // namespace unhelix::UNHELIX_ISA
