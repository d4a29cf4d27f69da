// Helices, one a lane, in a form that stays finite for straight tracks and at eta = 0.
#pragma once

#include "../geometry.hpp"
#include "lanes.hpp"

namespace unhelix::UNHELIX_ISA {

struct Position {
  Floats x, y, z;
};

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
  return {along,     along * q, (1 - q2) * inverse, k * along, reach * atan_ratio(q2),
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

/// Signed curvature of the circle through three points in this order.
inline Floats curvature_through(const Position& a, const Position& b, const Position& c) {
  const Floats x1 = b.x - a.x, y1 = b.y - a.y, x2 = c.x - b.x, y2 = c.y - b.y;
  const Floats sides2 = (x1 * x1 + y1 * y1) * (x2 * x2 + y2 * y2) *
                        (square(x1 + x2) + square(y1 + y2));
  return 2 * (x1 * y2 - y1 * x2) / sqrt(at_least(sides2, 1e-6f));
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
    constexpr float kSteepest = 200;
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
  Floats cosine, sine;  ///< of that angle, unsigned
  Floats v;             ///< z on a cylinder, r on a disc
  Floats inverse_rate;  ///< transverse path per depth into the layer
  Floats slope;         ///< change of azimuthal position per depth; signed
  Floats radial_variance, axial_variance;  ///< of a hit's residuals, from its resolution alone
};

/// `disc` and the layer's variances may be the same for all lanes, or vectors.
template <class Flag, class Number>
inline Incidence incidence(const Helix& h, Floats r, Flag disc, Number variance_u, Number variance_v) {
  Incidence in;
  in.r = r;
  const Floats inverse_r = in.inverse_r = 1 / in.r;
  const Floats outward = in.outward = (h.x * h.cos_phi + h.y * h.sin_phi) * inverse_r;
  const Floats sideways = (h.x * h.sin_phi - h.y * h.cos_phi) * inverse_r;
  in.cosine = abs(outward);
  in.sine = abs(sideways);
  in.v = disc ? in.r : h.z;
  const Floats inverse_rate = 1 / nonzero(disc ? h.t : outward, 0.15f);
  in.inverse_rate = abs(inverse_rate);
  in.slope = sideways * inverse_rate;
  const Floats cos2 = square(outward), sin2 = square(sideways), t2 = square(h.t);
  in.radial_variance = variance_u * cos2 + (disc ? variance_v * sin2 : Floats{}) + 1e-8f;
  in.axial_variance =
      t2 * variance_u * sin2 + (disc ? variance_v * t2 * cos2 : variance_v + Floats{}) + 1e-8f;
  return in;
}

inline Incidence incidence(const Helix& h, const Surface& s) {
  return incidence(h, radius(h), s.disc, square(s.sigma_u), square(s.sigma_v));
}

/// The same for a helix that `reach_to` brought to the layer's middle, which on a cylinder spares
/// the wait for a square root.
inline Incidence incidence_at_middle(const Helix& h, const Surface& s) {
  if (s.disc) return incidence(h, radius(h), true, square(s.sigma_u), square(s.sigma_v));
  return incidence(h, splat(s.position), false, square(s.sigma_u), square(s.sigma_v));
}

/// The point `slide` mm along the strips from `at`, on a stereo layer whose strips lean by `angle`.
template <class Flag, class Number>
inline Position slid(const Position& at, Floats slide, Flag disc, Number angle) {
  const Floats inverse_r = 1 / radius(at);
  const Floats out = (disc ? slide : Floats{}) * inverse_r, round = angle * slide * inverse_r;
  return {at.x + out * at.x - round * at.y, at.y + out * at.y + round * at.x,
          at.z + (disc ? Floats{} : slide)};
}

/// Widen the errors of a point that slid: which side of which module it is on is not known.
template <class Flag>
inline Incidence allow_for_slide(Incidence in, const Helix& h, Floats slide, Flag disc) {
  constexpr float kCylinderLean = 0.02f, kDiscLean = 0.045f, kSlideError = 0.08f;
  in.radial_variance += square(slide * (disc ? splat(kDiscLean) : splat(kCylinderLean)));
  in.axial_variance += square(kSlideError * slide * (disc ? h.t : splat(1.f)));
  return in;
}

/// The bin of `v` on a layer.
inline Ints bin_on(const Surface& s, Floats v) {
  return to_ints(clamp((v - s.v_min) * s.bins_per_mm, 0, Surface::kBins - 1));
}

}  // namespace unhelix::UNHELIX_ISA
