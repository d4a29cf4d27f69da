// A Kalman filter on the unraveled residuals, which both grows a peak and fits a track.
//
// The bending plane (offset across the track, azimuth, curvature) and the z view (z, dz/ds) are
// filtered apart: what couples them is a few per cent of the variance that scattering adds.
#pragma once

#include "helix.hpp"

namespace unhelix::UNHELIX_ISA {

/// Covariance of v (offset across the track), p (azimuth) and k; and of z and t.
struct Covariance {
  Floats vv, vp, vk, pp, pk, kk;
  Floats zz, zt, tt;
};

/// What a particle of some curvature and slope does in matter.
class Particle {
 public:
  /// `per_curvature` is 1 / pT per unit curvature.
  Particle(Floats k, Floats t, float per_curvature)
      : secant2_(1 + t * t),
        inverse_p2_(clamp(square(k * per_curvature) / secant2_, 1e-10f, 1e4f)) {}

  Floats secant2() const { return secant2_; }
  Floats inverse_beta2(float mass) const { return 1 + mass * mass * inverse_p2_; }

  /// Variance of the projected scattering angle per radiation length, at Highland's leading term.
  Floats scattering(float mass) const { return square(0.0136f) * inverse_p2_ * inverse_beta2(mass); }

  /// Share of the momentum lost per g/cm2: Bethe's formula for light matter, level at high energy.
  Floats loss(float mass) const {
    constexpr float kGeVCm2PerGram = 1.535e-4f, kTwoElectronMassesOverI = 8.5e3f, kPlateau = 30;
    const Floats inverse_b2 = inverse_beta2(mass);
    const Floats beta_gamma2 = 1 / at_least(inverse_b2 - 1, 1 / kPlateau);
    const Floats logarithm = at_least(rough_log(kTwoElectronMassesOverI * beta_gamma2), 2);
    return kGeVCm2PerGram * (logarithm * inverse_b2 - 1) * sqrt(inverse_p2_ * inverse_b2);
  }

 private:
  Floats secant2_, inverse_p2_;
};

struct Estimate {
  Helix helix;
  Covariance c;

  /// Start on a hit. Direction and curvature are only a point to linearise about.
  static Estimate on_hit(const Helix& h, const Incidence& in, Floats curvature_variance) {
    constexpr float kAngleVariance = 2e-3f;
    Estimate e{h, {}};
    e.c.vv = in.radial_variance;
    e.c.pp = splat(kAngleVariance);
    e.c.kk = curvature_variance;
    e.c.zz = in.axial_variance;
    e.c.tt = 20 * kAngleVariance * (1 + h.t * h.t);
    return e;
  }

  /// A variance that says next to nothing, yet leaves single precision enough digits.
  static Floats unknown(Floats curvature) { return square(0.4f * abs(curvature) + 1e-4f); }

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
             at_least(c.zz + s.arc * (c.zt + zt), 0), zt, c.tt}};
  }

  /// Scatter by an angle of this variance, `behind` the current point along the track.
  void scatter(const Particle& particle, Floats variance, Floats behind = Floats{}) {
    const Floats azimuth = variance * particle.secant2(), slope = azimuth * particle.secant2();
    c.vv += azimuth * behind * behind;
    c.vp += azimuth * behind;
    c.pp += azimuth;
    c.kk += variance * square(helix.k * helix.t);  // the angle moves momentum between pT and pz
    c.zz += slope * behind * behind;
    c.zt += slope * behind;
    c.tt += slope;
  }

  /// Move the helix toward a hit, and return the hit's chi2.
  Floats update(const Residual& r, const Incidence& in) {
    constexpr float kMaxCurvature = 0.05f, kMaxChi2 = 1e4f;
    const Floats v = c.vv + r.ahead * c.vp, p = c.vp + r.ahead * c.pp, k = c.vk + r.ahead * c.pk;
    const Floats weight = 1 / (at_least(v + r.ahead * p, 0) + in.radial_variance);
    const Floats z = c.zz + r.ahead * c.zt, t = c.zt + r.ahead * c.tt;
    const Floats z_weight = 1 / (at_least(z + r.ahead * t, 0) + in.axial_variance);
    const Floats pull = weight * r.radial, z_pull = z_weight * r.axial;

    const Floats shift = v * pull, turn = clamp(p * pull, -0.3f, 0.3f);
    const Floats norm = 1 / sqrt(1 + turn * turn);
    helix = {helix.x - shift * helix.sin_phi,
             helix.y + shift * helix.cos_phi,
             helix.z + z * z_pull,
             (helix.cos_phi - turn * helix.sin_phi) * norm,
             (helix.sin_phi + turn * helix.cos_phi) * norm,
             clamp(helix.k + k * pull, -kMaxCurvature, kMaxCurvature),
             clamp(helix.t + t * z_pull, -1e3f, 1e3f)};
    // Rounding must not take a variance to zero or below.
    constexpr float kLeast = 1e-6f;
    c = {max(c.vv - v * weight * v, kLeast * c.vv),
         c.vp - v * weight * p,
         c.vk - v * weight * k,
         max(c.pp - p * weight * p, kLeast * c.pp),
         c.pk - p * weight * k,
         max(c.kk - k * weight * k, kLeast * c.kk),
         max(c.zz - z * z_weight * z, kLeast * c.zz),
         c.zt - z * z_weight * t,
         max(c.tt - t * z_weight * t, kLeast * c.tt)};
    return at_most(pull * r.radial + z_pull * r.axial, kMaxChi2);
  }

  void scale_curvature(Floats factor) {
    helix.k *= factor;
    c.vk *= factor;
    c.pk *= factor;
    c.kk *= factor * factor;
  }
};

/// Curvature at a place over the curvature in the central field. Where a solenoid's field weakens
/// it also fans out, and for a track from the beam the radial part adds z/2 times the gradient.
inline Floats bending(const Geometry& geometry, Floats z) {
  if (geometry.uniform_field) return splat(1.f);
  const Floats depth = abs(z), place = at_most(depth * geometry.field_bins_per_mm, Geometry::kFieldBins - 0.5f);
  const Ints bin = to_ints(place);
  const Floats gradient = gather(geometry.field_gradient.data(), bin);
  const Floats from_centre = (place - to_floats(bin) - 0.5f) / geometry.field_bins_per_mm;
  return nonzero(gather(geometry.field.data(), bin) + gradient * (from_centre + 0.5f * depth), 0.05f);
}

/// Take the lanes in `mask` from `from`. T consists of vectors only.
template <class T>
inline void assign_where(Ints mask, T& to, const T& from) {
  using Vectors = std::array<Ints, sizeof(T) / sizeof(Ints)>;
  auto result = std::bit_cast<Vectors>(to);
  const auto source = std::bit_cast<Vectors>(from);
#pragma GCC unroll 32
  for (std::size_t i = 0; i < result.size(); ++i) result[i] = mask ? source[i] : result[i];
  to = std::bit_cast<T>(result);
}

}  // namespace unhelix::UNHELIX_ISA
