// How helices meet a layer. All vector code that tells a cylinder from a disc is here.
//
// A hit is compared with a track in its layer's own frame: u is azimuthal, and v runs along z on a
// cylinder and along r on a disc. So a long strip keeps its one precise coordinate on either.
#pragma once

#include "physics/vectorised/helix.hpp"
#include "tracking/geometry/geometry.hpp"

namespace unhelix::UNHELIX_ISA {

/// A track is taken to go at least this deep into a layer for each mm of its transverse path.
inline constexpr float kLeastRate = 0.15f;

/// The bin of `v` on a layer.
inline Ints bin_on(const Surface& s, Floats v) {
  return to_ints(clamp((v - s.v_min) * s.bins_per_mm, 0, Surface::kBins - 1));
}

/// The reach to the middle of a layer. Lanes that do not get there are cleared in `reaches`.
inline Floats reach_to(const Helix& h, const Surface& surface, bool outward, Ints& reaches) {
  Floats reach;
  if (surface.disc) {
    reach = reach_along_z(h, splat(surface.position), 1e-3f);
  } else {
    const Floats gap = square(surface.position) - (h.x * h.x + h.y * h.y);
    const Floats b = h.x * h.cos_phi + h.y * h.sin_phi;
    const Floats a = 1 + h.k * (h.y * h.cos_phi - h.x * h.sin_phi - 0.25f * h.k * gap);
    const Floats discriminant = b * b + a * gap, root = sqrt(at_least(discriminant, 0));
    reaches &= discriminant > 0;
    reach = gap / nonzero(outward ? b + root : b - root, 1e-3f);
  }
  reaches &= (reach > 0) & (reach < kMaxReachMm) & (abs(h.k * reach) < 2 * kMaxHalfTurnTangent);
  return reaches ? reach : Floats{};
}

/// The reach to where a helix meets a hit. A long strip on a disc tells its z far better than its
/// r.
inline Floats reach_to_hit(const Helix& h, const Surface& s, const Position& hit) {
  if (!s.disc || !s.long_strips()) return reach_to(h, hit.x, hit.y);
  return reach_along_z(h, hit.z, kLeastRate);
}

/// The radius of a helix that is on the middle of a layer.
inline Floats radius_on(const Surface& s, const Helix& h) {
  return s.disc ? radius(h) : splat(s.position);
}

/// How far a crossing moves in u and in v for each mm that the track moves to its left, or along z.
struct Projection {
  Floats u_per_left, u_per_z, v_per_left, v_per_z;
};

/// The two factors that `offset_on` needs. What they mean depends on the layer's shape.
struct OffsetFactors {
  Floats first, second;
};

/// How a helix meets a layer at its current point.
struct Incidence {
  Floats r, inverse_r;    ///< Its radius in mm, and one over that.
  Floats outward;         ///< The cosine of its angle to the radial line, in the bending plane.
  Floats v;               ///< Its place along the layer, in mm.
  Floats inverse_rate;    ///< Its transverse path for each mm of depth.
  Floats slope;           ///< Its change in u for each mm of depth, with its sign.
  Projection projection;  ///< How its errors show on the layer.
  OffsetFactors factors;  ///< See `offset_on`.
};

/// `r` is the helix's radius.
inline Incidence incidence(const Helix& h, const Surface& s, Floats r) {
  Incidence in;
  in.r = r;
  in.inverse_r = 1 / r;
  in.outward = (h.x * h.cos_phi + h.y * h.sin_phi) * in.inverse_r;
  in.v = s.along(r, h.z);
  const Floats sideways = (h.x * h.sin_phi - h.y * h.cos_phi) * in.inverse_r;
  const Floats inverse_rate = 1 / nonzero(s.across(in.outward, h.t), kLeastRate);
  in.inverse_rate = abs(inverse_rate);
  in.slope = sideways * inverse_rate;
  if (s.disc) {
    in.projection = {in.outward, -in.slope, -sideways, -in.outward * inverse_rate};
    in.factors = {in.inverse_r, inverse_rate};
  } else {
    in.projection = {inverse_rate, Floats{}, h.t * in.slope, splat(1.f)};
    in.factors = {inverse_rate, in.projection.v_per_left};
  }
  return in;
}

inline Incidence incidence(const Helix& h, const Surface& s) { return incidence(h, s, radius(h)); }

/// Where a hit lies from the point at which a helix crosses the hit's own sensor, in mm.
struct Offset {
  Floats u, v;
  Floats ahead;  ///< The transverse path to that point.
};

inline Offset offset_on(const Surface& s, const Helix& h, const OffsetFactors& f,
                        const Position& hit) {
  if (!s.disc) {
    const Residual r = unravel(h, hit);
    return {r.radial * f.first, r.axial + r.radial * f.second, r.ahead};
  }
  // The centre of a strip may be far from the track, so the axes must be those at the hit.
  const Floats ahead = (hit.z - h.z) * f.second, left = 0.5f * h.k * ahead * ahead;
  const Floats dx = hit.x - h.x - ahead * h.cos_phi + left * h.sin_phi,
               dy = hit.y - h.y - ahead * h.sin_phi - left * h.cos_phi;
  const Floats per_r = s.long_strips() ? 1 / radius(hit) : f.first;
  return {(hit.x * dy - hit.y * dx) * per_r, (hit.x * dx + hit.y * dy) * per_r, ahead};
}

/// How much deeper into a layer the hit `to` lies than `from`, for a track that goes outward with
/// this sign of cot(theta).
inline Floats depth_between(const Surface& s, const Position& from, const Position& to,
                            Floats inverse_r, Ints forward) {
  if (s.disc) return forward ? to.z - from.z : from.z - to.z;
  return 0.5f * inverse_r * (square(to.x) + square(to.y) - square(from.x) - square(from.y));
}

/// The point `slide` mm along the strips from `at`, on a stereo layer.
inline Position slid(const Position& at, Floats slide, const Surface& s) {
  const Floats per_r = slide / radius(at), out = s.along(per_r, Floats{}),
               round = s.stereo_angle * per_r;
  return {at.x + out * at.x - round * at.y, at.y + out * at.y + round * at.x,
          at.z + s.across(slide, Floats{})};
}

/// The path through a layer for each mm of its thickness, roughly, for a track of this cot(theta).
inline Floats obliquity(const Surface& s, Floats t) {
  return s.disc ? 1 + 0.5f / at_least(t * t, 0.05f) : rough_sqrt(1 + t * t);
}

/// `Incidence::inverse_rate`, roughly, for this cot(theta) and this sine to the radial line.
inline Floats rough_inverse_rate(const Surface& s, Floats t, Floats sine) {
  return s.disc ? 1 / at_least(abs(t), kLeastRate) : 1 + 0.7f * at_most(square(sine), 1);
}

/// The variance of a hit's place across a track that meets the radial line at this squared sine.
inline Floats across_variance(const Surface& s, Floats sine2) {
  return square(s.sigma_u) + square(s.sigma_r()) * sine2;
}

/// The variance of its place along z, for a track of this squared cot(theta).
inline Floats axial_variance(const Surface& s, Floats sine2, Floats t2) {
  return s.disc ? t2 * square(s.sigma_v) : square(s.sigma_v) + t2 * sine2 * square(s.sigma_u);
}

/// A range of distances in radius, in mm.
struct RadialSteps {
  Floats least, most;
};

/// How far in radius a layer is from hits at (r, z), going `outward` or inward. Their tracks have
/// risen in z from the beam by `least_rise` to `most_rise`.
inline RadialSteps steps_to(const Surface& s, bool outward, Floats r, Floats z, Floats least_rise,
                            Floats most_rise) {
  const RadialSteps box{at_least(outward ? s.r_min - r : r - s.r_max, 0),
                        at_least(outward ? s.r_max - r : r - s.r_min, 0)};
  if (!s.disc) return box;
  const Floats drop = abs(z - s.position);
  return {max(box.least, r * at_least(drop - s.half_depth, 0) / most_rise),
          min(box.most, r * (drop + s.half_depth) / at_least(least_rise, 1))};
}

}  // namespace unhelix::UNHELIX_ISA
