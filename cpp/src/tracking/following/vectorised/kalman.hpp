// A Kalman filter on the unraveled residuals, which updates the helix as its branch grows.
//
// The bending plane (offset across the track, azimuth, curvature) and the z view (z, dz/ds) are
// filtered apart: what couples them is a few per cent of the variance that scattering adds.
#pragma once

#include "physics/vectorised/field.hpp"
#include "physics/vectorised/helix.hpp"
#include "physics/vectorised/matter.hpp"

namespace unhelix::UNHELIX_ISA {

/// Covariance of v (offset across the track), p (azimuth) and k; and of z and t.
struct Covariance {
  Floats vv, vp, vk, pp, pk, kk;
  Floats zz, zt, tt;
};

struct Estimate {
  Helix helix;
  Covariance c;
  Floats field;  ///< the `bending` that the curvature is for

  /// Start on a hit. Direction and curvature are only a point to linearise about.
  static Estimate on_hit(const Helix& h, const Incidence& in, Floats curvature_variance) {
    Estimate e{h, {}, splat(1.f)};
    e.c.vv = in.radial_variance;
    e.c.pp = splat(kUnknownAngleVariance);
    e.c.kk = curvature_variance;
    e.c.zz = in.axial_variance;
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
    return {moved(helix, s),
            {at_least(a0 * v0 + a1 * v1 + a2 * v2, 0), a0 * p0 + a1 * p1 + a2 * p2, a2,
             at_least(b0 * p0 + b1 * p1 + b2 * p2, 0), b2, c.kk,
             at_least(c.zz + s.arc * (c.zt + zt), 0), zt, c.tt},
            field};
  }

  /// Scatter by an angle of this variance.
  void scatter(const Particle& particle, Floats variance) {
    const Floats azimuth = variance * particle.secant2();
    c.pp += azimuth;
    c.kk += variance * square(helix.k * helix.t);  // the angle moves momentum between pT and pz
    c.tt += azimuth * particle.secant2();
  }

  /// The curvature in the central field.
  Floats central_curvature() const { return helix.k / field; }

  /// Move the helix toward a hit, and return the hit's chi2.
  Floats update(const Residual& r, const Incidence& in) {
    constexpr float kMaxChi2 = 1e4f;
    const Floats v = c.vv + r.ahead * c.vp, p = c.vp + r.ahead * c.pp, k = c.vk + r.ahead * c.pk;
    const Floats weight = 1 / (at_least(v + r.ahead * p, 0) + in.radial_variance);
    const Floats z = c.zz + r.ahead * c.zt, t = c.zt + r.ahead * c.tt;
    const Floats z_weight = 1 / (at_least(z + r.ahead * t, 0) + in.axial_variance);
    const Floats pull = weight * r.radial, z_pull = z_weight * r.axial;

    helix = corrected(helix, v * pull, p * pull, k * pull, z * z_pull, t * z_pull);
    c = {max(c.vv - v * weight * v, kLeastVarianceLeft * c.vv),
         c.vp - v * weight * p,
         c.vk - v * weight * k,
         max(c.pp - p * weight * p, kLeastVarianceLeft * c.pp),
         c.pk - p * weight * k,
         max(c.kk - k * weight * k, kLeastVarianceLeft * c.kk),
         max(c.zz - z * z_weight * z, kLeastVarianceLeft * c.zz),
         c.zt - z * z_weight * t,
         max(c.tt - t * z_weight * t, kLeastVarianceLeft * c.tt)};
    return at_most(pull * r.radial + z_pull * r.axial, kMaxChi2);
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
    helix.t = clamp(helix.t + steeper, -1e3f, 1e3f);
    c.kk += field_doubt(map, k, field, next);
    field = next;
  }

  void scale_curvature(Floats factor) {
    helix.k *= factor;
    c.vk *= factor;
    c.pk *= factor;
    c.kk *= factor * factor;
  }
};

}  // namespace unhelix::UNHELIX_ISA
