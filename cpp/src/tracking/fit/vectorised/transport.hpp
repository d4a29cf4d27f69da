// A step of the fit, inward through the field and each shell of material.
//
// Here a helix's `k` is its curvature in the central field, wherever it is.
#pragma once

#include "physics/vectorised/field.hpp"
#include "physics/vectorised/matter.hpp"
#include "tracking/fit/vectorised/filter.hpp"

namespace unhelix::UNHELIX_ISA::fit {

/// The spread of the ionisation loss in one shell, as a share of its mean.
inline constexpr float kLossSpread = 0.7f;
/// Particles lighter than this, in GeV, radiate.
inline constexpr float kElectronsBelow = 0.01f;
/// In a radiation length an electron loses this share of its momentum to photons too soft to be
/// seen.
inline constexpr float kSoftRadiation = 0.22f;
/// That share has this variance, for each radiation length.
inline constexpr float kSoftRadiationVariance = 0.06f;
/// The largest variance of the angle on one step, in rad2. Without it any hits would pass for a
/// very soft track.
inline constexpr float kMaxScattering = 0.01f;
/// No place of a track is further out than this, in mm, which keeps a nonsense one finite.
inline constexpr float kFarMm = 1e5f;

/// The helix that deviates so from `h`.
inline Helix deviated(const Helix& h, const Vector& by) {
  const Floats across = clamp(by[kV], -kFarMm, kFarMm);
  const Floats tangent = clamp(by[kPhi], -1, 1) * tan_ratio(at_most(square(by[kPhi]), 1));
  const Floats x = h.cos_phi - tangent * h.sin_phi, y = h.sin_phi + tangent * h.cos_phi;
  const Floats inverse = 1 / sqrt(x * x + y * y);
  return {clamp(h.x - across * h.sin_phi, -kFarMm, kFarMm),
          clamp(h.y + across * h.cos_phi, -kFarMm, kFarMm),
          clamp(h.z + by[kZ], -kFarMm, kFarMm),
          x * inverse,
          y * inverse,
          clamp(h.k + by[kK], -kMaxCurvature, kMaxCurvature),
          clamp(h.t + by[kT], -kMaxSlope, kMaxSlope)};
}

/// How a helix deviates from one beside it.
inline Vector deviation(const Helix& h, const Helix& from) {
  const Floats sine = h.sin_phi * from.cos_phi - h.cos_phi * from.sin_phi;
  return {(h.y - from.y) * from.cos_phi - (h.x - from.x) * from.sin_phi,
          sine / chord_per_arc(sine * sine), h.k - from.k, h.z - from.z, h.t - from.t};
}

/// The step to where a helix of curvature `k` passes closest to a point in the bending plane.
inline Step step_toward(Helix h, Floats k, Floats x, Floats y) {
  h.k = k;
  return step_by(k, clamp(reach_to(h, x, y), -kFarMm, kFarMm));
}

/// What the fit assumes of the particles.
struct Species {
  Floats mass;
  /// Variance of the curvature. A track of unmeasured momentum scatters as a typical one would.
  Floats doubt;

  Ints radiates() const { return mass < kElectronsBelow; }
  Floats typical(Floats k) const { return sqrt(k * k + doubt); }
};

class Transporter {
 public:
  Transporter(const Geometry& geometry, float field) : geometry_(geometry), field_(field) {}

  /// Go from `from` to the closest approach to (x, y), and return the helix there. `step.offset`
  /// is what field and material add to it.
  Helix fly(const Helix& from, Floats x, Floats y, Transport& step) {
    Step s = step_toward(from, from.k, x, y);
    step.offset = {};
    bending_ = splat(1.f);
    Lift lift{};
    if (!geometry_.field.uniform) lift = feel_field(from, x, y, s);
    arc_ = s.arc;
    const Floats k = from.k * bending_, t = from.t, zero{}, one = splat(1.f);
    // A track that deviates ends up ahead of the reference, and is taken back.
    const Floats ahead_v = s.sin_turn, ahead_phi = s.across,
                 ahead_k = bending_ * s.across * s.arc * (1 / 3.f);
    step.jacobian = {
        {{s.cos_turn, s.along, bending_ * s.sagging + lift.sag, zero, 0.5f * s.arc * lift.phi_by_t},
         {-k * ahead_v, 1 - k * ahead_phi, bending_ * s.arc - k * ahead_k, zero, lift.phi_by_t},
         {zero, from.k * t * lift.t_by_phi / (1 + t * t), 1 + 2 * lift.softer, zero, zero},
         {-t * ahead_v, 0.5f * s.arc * lift.t_by_phi - t * ahead_phi, lift.z - t * ahead_k, one,
          s.arc},
         {zero, lift.t_by_phi, lift.t, zero, one}}};
    const Floats extra_turn = 0.5f * k * s.arc * lift.softer;
    step.offset = {from.k * lift.sag + extra_turn * s.arc * (1 / 3.f), extra_turn,
                   from.k * lift.softer, from.k * lift.z, from.k * lift.t};
    return moved(from, s);
  }

  /// Add the material of the step that was last flown, between these places: of its first `part`.
  void cross_material(const Helix& from, const Helix& to, const Species& species, Floats part,
                      Transport& step) const {
    const Particle particle(species.typical(from.k), to.t, field_);
    const Sums sums = sum_shells(from, to, particle, species.mass, part);
    // Many kinks have the covariance of one at their mean distance, and an offset for their spread.
    const Floats behind = sums.angle[1] / at_least(sums.angle[0], 1e-20f), zero{};
    const Floats angle = at_most(sums.angle[0] * particle.scattering(species.mass), kMaxScattering);
    const Floats spread =
        at_least(sums.angle[2] / at_least(sums.angle[0], 1e-20f) - square(behind), 0);
    const Floats secant2 = particle.secant2(), secant = sqrt(secant2);
    const Floats k = from.k * bending_, t = to.t, half2 = 0.5f * behind * behind;
    step.effect[kTurn] = {secant * behind, secant, zero, -secant * t * k * half2, zero};
    // A kink in dip moves momentum between pT and pz.
    step.effect[kDip] = {k * t * half2, k * t * behind, from.k * t, secant2 * behind, secant2};
    // Going inward gives the momentum back.
    step.effect[kSoften] = {-k * half2, -k * behind, -from.k, zero, zero};
    step.blur = {spread * secant2, spread * square(secant2), spread * k * k};
    step.x0 = sums.x0;

    const Floats radiator = zero_unless(species.radiates(), sums.x0);
    const Floats radiated = kSoftRadiation * radiator;
    step.offset[kV] -= k * (0.5f * sums.loss[2] + radiated * half2);
    step.offset[kPhi] -= k * (sums.loss[1] + radiated * behind);
    step.offset[kK] -= from.k * at_most(sums.loss[0] + radiated, 0.5f);
    Floats softening = sums.straggling + kSoftRadiationVariance * radiator;
    if (geometry_.field.sketch) softening += zero_unless(part > 0, sketch_variance_);
    step.variance = {angle, angle, softening};
  }

 private:
  /// What an uneven field adds to a step, per unit curvature but for the derivatives by angles.
  struct Lift {
    Floats sag, z, t;
    Floats softer;  ///< The share by which the curvature grows, as pT turns into pz.
    Floats phi_by_t, t_by_phi;
  };

  /// Take the mean bending, and the rest, from the field at the two points of Gauss's rule.
  Lift feel_field(const Helix& from, Floats x, Floats y, Step& s) {
    constexpr float kEarly = 0.2113249f, kLate = 1 - kEarly;
    Helix local = from;
    local.k *= force_ahead(geometry_.field, from, 0.5f * s.arc).bending;
    const Force early = force_ahead(geometry_.field, local, kEarly * s.arc),
                late = force_ahead(geometry_.field, local, kLate * s.arc);
    bending_ = 0.5f * (early.bending + late.bending);
    s = step_toward(from, from.k * bending_, x, y);
    const Floats change = (late.bending - early.bending) * (1 / (kLate - kEarly));
    sketch_variance_ = field_doubt(geometry_.field, splat(1.f), bending_ - change, bending_) /
                       at_least(square(bending_), square(kLeastBending));
    const Floats secant2 = 1 + square(from.t), half2 = 0.5f * square(s.arc);
    const Floats dip = -0.5f * (early.lift + late.lift) * s.arc;
    const Floats ahead = from.k * s.arc * 0.5f * (early.ahead + late.ahead);
    return {change * half2 * (-1 / 6.f),
            -secant2 * half2 * (kLate * early.lift + kEarly * late.lift),
            secant2 * dip,
            clamp(from.k * from.t * dip, -0.5f, 0.5f),
            -ahead,
            ahead * secant2};
  }

  /// The shells' effects, each weighted by a power of its distance from the end of the step.
  struct Sums {
    std::array<Floats, 3> angle;  ///< In units of the scattering per radiation length.
    std::array<Floats, 3> loss;
    Floats straggling, x0;
  };

  Sums sum_shells(const Helix& from, const Helix& to, const Particle& particle, Floats mass,
                  Floats part) const {
    const Floats r0 = radius(from), r1 = radius(to), secant = sqrt(particle.secant2());
    const Floats per_dr = 1 / nonzero(r1 - r0, 1e-6f), per_dz = 1 / nonzero(to.z - from.z, 1e-6f);
    const Floats outward = (from.x * from.cos_phi + from.y * from.sin_phi) / r0;
    // On a short step, the change of radius says little about the direction.
    const Floats path_per_dr =
        abs(r1 - r0) > 1 ? abs(arc_ * per_dr) : 1 / at_least(abs(outward), 0.2f);
    const Floats cylinder_path = secant * clamp(path_per_dr, 1, 5);
    const Floats disc_path = secant / at_least(abs(to.t), 0.05f);
    const Floats loss_per_gram = particle.loss(mass), inverse_beta2 = particle.inverse_beta2(mass);
    const Ints moving = (part > 0) & (arc_ > 0);
    const Floats low_r = moving ? min(r0, r1) : splat(kFarMm), high_r = max(r0, r1);
    const Floats low_z = moving ? min(from.z, to.z) : splat(kFarMm), high_z = max(from.z, to.z);
    Sums sums{};
    for (const Material& shell : geometry_.material) {
      const Floats at = splat(shell.position);
      const Ints spanned =
          shell.disc ? (low_z < at) & (at <= high_z) : (low_r < at) & (at <= high_r);
      if (!bits(spanned)) continue;
      const Floats share = shell.disc ? (at - from.z) * per_dz : (at - r0) * per_dr;
      const Floats v = shell.disc ? r0 + share * (r1 - r0) : from.z + share * (to.z - from.z);
      const Ints crossed =
          spanned & (share < part) & (v > shell.edges.front()) & (v < shell.edges.back());
      if (!bits(crossed)) continue;
      Floats x0{};
      for (std::size_t bin = 0; bin < shell.x0.size(); ++bin) {
        x0 = v >= shell.edges[bin] ? splat(shell.x0[bin]) : x0;
      }
      x0 = zero_unless(crossed, at_most(x0 * (shell.disc ? disc_path : cylinder_path), 3));
      const Floats highland = highland_factor(rough_log(at_least(x0 * inverse_beta2, 1e-5f)));
      const Floats behind = zero_unless(crossed, (1 - share) * arc_);
      Floats scattered = x0 * square(highland);
      Floats lost = at_most(x0 * shell.grams_per_x0 * loss_per_gram, kMaxLoss);
      sums.x0 += x0;
      sums.straggling += square(kLossSpread * lost);
      for (int power = 0; power < 3; ++power, scattered *= behind, lost *= behind) {
        sums.angle[power] += scattered;
        sums.loss[power] += lost;
      }
    }
    return sums;
  }

  const Geometry& geometry_;
  const float field_;
  // Of the step that was last flown.
  Floats arc_{}, bending_{};
  /// The variance of the curvature, as a share of it, if the field is only sketched.
  Floats sketch_variance_{};
};

/// The `part` of a step that is all of it.
inline constexpr float kWholeStep = 2;

}  // namespace unhelix::UNHELIX_ISA::fit
