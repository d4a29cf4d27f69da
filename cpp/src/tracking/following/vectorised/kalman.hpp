// A Kalman filter on the hits' offsets from a helix, which it updates as a branch grows.
//
// A hit updates it along its own axes: first across its strip, then along it.
#pragma once

#include "physics/vectorised/field.hpp"
#include "physics/vectorised/helix.hpp"
#include "physics/vectorised/matter.hpp"
#include "tracking/geometry/vectorised/hit_errors.hpp"

namespace unhelix::UNHELIX_ISA {

/// The covariance of v (the offset across the track), p (the azimuth), k, z and t.
struct Covariance {
  Floats vv, vp, vk, pp, pk, kk;  ///< Within the bending plane.
  Floats zz, zt, tt;              ///< Within the z view.
  Floats vz, pz, kz, vt, pt, kt;  ///< Between the two. Strips on discs measure a mix of both.
};

struct Estimate {
  Helix helix;
  Covariance c;
  Floats field;  ///< The `bending` that the curvature is for.

  /// Start on a hit. Direction and curvature are only a point to linearise about.
  static Estimate on_hit(const Helix& h, const Incidence& in, const HitErrors& hit,
                         Floats curvature_variance) {
    const auto [ul, uz, vl, vz] = hit.turned(in.projection);
    const Floats inverse = 1 / at_least(square(ul * vz - uz * vl), 1e-12f);
    Estimate e{h, {}, splat(1.f)};
    e.c.vv = (vz * vz * hit.variance_u + uz * uz * hit.variance_v) * inverse;
    e.c.vz = -(vz * vl * hit.variance_u + uz * ul * hit.variance_v) * inverse;
    e.c.pp = splat(kUnknownAngleVariance);
    e.c.kk = curvature_variance;
    e.c.zz = (vl * vl * hit.variance_u + ul * ul * hit.variance_v) * inverse;
    e.c.tt = 20 * kUnknownAngleVariance * (1 + h.t * h.t);
    return e;
  }

  Estimate after(const Step& s) const {
    // Rows of the Jacobian for v and p.
    const Floats v0 = s.cos_turn, v1 = s.along, v2 = s.sagging;
    const Floats p0 = -helix.k * s.sin_turn, p1 = s.cos_turn, p2 = s.along;
    const Floats a0 = v0 * c.vv + v1 * c.vp + v2 * c.vk, b0 = p0 * c.vv + p1 * c.vp + p2 * c.vk;
    const Floats a1 = v0 * c.vp + v1 * c.pp + v2 * c.pk, b1 = p0 * c.vp + p1 * c.pp + p2 * c.pk;
    const Floats a2 = v0 * c.vk + v1 * c.pk + v2 * c.kk, b2 = p0 * c.vk + p1 * c.pk + p2 * c.kk;
    const Floats zt = c.zt + s.arc * c.tt;
    const Floats z0 = c.vz + s.arc * c.vt, z1 = c.pz + s.arc * c.pt, z2 = c.kz + s.arc * c.kt;
    return {moved(helix, s),
            {at_least(a0 * v0 + a1 * v1 + a2 * v2, 0), a0 * p0 + a1 * p1 + a2 * p2, a2,
             at_least(b0 * p0 + b1 * p1 + b2 * p2, 0), b2, c.kk,
             at_least(c.zz + s.arc * (c.zt + zt), 0), zt, c.tt, v0 * z0 + v1 * z1 + v2 * z2,
             p0 * z0 + p1 * z1 + p2 * z2, z2, v0 * c.vt + v1 * c.pt + v2 * c.kt,
             p0 * c.vt + p1 * c.pt + p2 * c.kt, c.kt},
            field};
  }

  /// Scatter by an angle of this variance.
  void scatter(const Particle& particle, Floats variance) {
    const Floats azimuth = variance * particle.secant2();
    c.pp += azimuth;
    c.kk += variance * square(helix.k * helix.t);  // the angle moves momentum between pT and pz
    c.kt += azimuth * helix.k * helix.t;
    c.tt += azimuth * particle.secant2();
  }

  /// The curvature in the central field.
  Floats central_curvature() const { return helix.k / field; }

  /// The spread of the crossing of a layer.
  Spread spread(const Incidence& in) const { return project(in.projection, c.vv, c.vz, c.zz); }

  /// The same, `ahead` mm further along the track.
  Spread spread(const Incidence& in, Floats ahead) const {
    return project(in.projection, c.vv + square(ahead) * c.pp, c.vz + square(ahead) * c.pt,
                   c.zz + square(ahead) * c.tt);
  }

  /// Move the helix toward a hit in the given `lanes`, and return the hit's chi2.
  Floats update(Offset off, const Incidence& in, const HitErrors& hit, Ints lanes) {
    constexpr float kMaxChi2 = 1e4f;
    hit.turn(off.u, off.v);
    const auto [ul, uz, vl, vz] = hit.turned(in.projection);
    const Floats ahead = zero_unless(lanes, off.ahead);
    Floats dv{}, dp{}, dk{}, dz{}, dt{}, chi2{};
    // One coordinate, which reads `left` of the track's offset across and `up` of that along z.
    const auto measure = [&](Floats offset, Floats left, Floats up,
                             Floats variance) __attribute__((always_inline)) {
      const auto read = [&](Floats v, Floats p, Floats z, Floats t) {
        return left * (v + ahead * p) + up * (z + ahead * t);
      };
      const Floats v = read(c.vv, c.vp, c.vz, c.vt), p = read(c.vp, c.pp, c.pz, c.pt),
                   k = read(c.vk, c.pk, c.kz, c.kt), z = read(c.vz, c.pz, c.zz, c.zt),
                   t = read(c.vt, c.pt, c.zt, c.tt);
      const Floats weight = zero_unless(lanes, 1 / (at_least(read(v, p, z, t), 0) + variance));
      const Floats innovation = zero_unless(lanes, offset) - read(dv, dp, dz, dt),
                   pull = weight * innovation;
      chi2 += pull * innovation;
      dv += v * pull, dp += p * pull, dk += k * pull, dz += z * pull, dt += t * pull;
      const Floats wv = weight * v, wp = weight * p, wk = weight * k, wz = weight * z;
      const auto less = [](Floats own, Floats by) {
        return max(own - by, kLeastVarianceLeft * own);
      };
      c = {less(c.vv, wv * v), c.vp - wv * p, c.vk - wv * k,
           less(c.pp, wp * p), c.pk - wp * k, less(c.kk, wk * k),
           less(c.zz, wz * z), c.zt - wz * t, less(c.tt, weight * t * t),
           c.vz - wv * z,      c.pz - wp * z, c.kz - wk * z,
           c.vt - wv * t,      c.pt - wp * t, c.kt - wk * t};
    };
    measure(off.u, ul, uz, hit.variance_u);
    measure(off.v, vl, vz, hit.variance_v);
    helix = corrected(helix, dv, dp, dk, dz, dt);
    return at_most(chi2, kMaxChi2);
  }

  /// Prepare for a step of `arc` through an uneven field: take the curvature for the field half
  /// way, and the dip that the radial field will have given by the end.
  void enter_field(const Field& map, Floats arc) {
    const Force force = force_ahead(map, helix, 0.5f * arc);
    const Floats next = nonzero(force.bending, kLeastBending), k = helix.k / field;
    const Floats dip = clamp(-k * force.lift * arc, -0.1f, 0.1f),
                 steeper = dip * (1 + square(helix.t));
    scale_curvature(next / field * (1 + clamp(helix.t * dip, -0.2f, 0.2f)));
    helix.z -= 0.5f * steeper * arc;
    helix.t = clamp(helix.t + steeper, -kMaxSlope, kMaxSlope);
    c.kk += field_doubt(map, k, field, next);
    field = next;
  }

  void scale_curvature(Floats factor) {
    helix.k *= factor;
    c.vk *= factor;
    c.pk *= factor;
    c.kz *= factor;
    c.kt *= factor;
    c.kk *= factor * factor;
  }
};

}  // namespace unhelix::UNHELIX_ISA
