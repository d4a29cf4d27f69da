// What matter does to a helix.
#pragma once

#include "physics/constants.hpp"
#include "physics/scattering.hpp"
#include "simd/lanes.hpp"

namespace unhelix::UNHELIX_ISA {

/// One layer takes no more than this share of a track's momentum.
inline constexpr float kMaxLoss = 0.1f;

/// What a particle of some curvature and slope does in matter.
class Particle {
 public:
  Particle(Floats k, Floats t, float field)
      : secant2_(1 + t * t),
        inverse_p2_(clamp(square(k * (1 / (kGeVPerTeslaMm * field))) / secant2_, 1e-10f, 1e4f)) {}

  Floats secant2() const { return secant2_; }
  /// A mass, in GeV, is one number or one a lane.
  Floats inverse_beta2(auto mass) const { return 1 + mass * mass * inverse_p2_; }

  /// See `scattering_per_x0`.
  Floats scattering(auto mass) const { return scattering_per_x0(inverse_p2_, mass); }

  /// The squared angle by which this much momentum across the track turns it.
  Floats kick(float gev) const { return gev * gev * inverse_p2_; }

  /// Share of the momentum lost per g/cm2: Bethe's formula for light matter, level at high energy.
  Floats loss(auto mass) const {
    constexpr float kGeVCm2PerGram = 1.535e-4f, kTwoElectronMassesOverI = 8.5e3f, kPlateau = 30;
    const Floats inverse_b2 = inverse_beta2(mass);
    const Floats beta_gamma2 = 1 / at_least(inverse_b2 - 1, 1 / kPlateau);
    const Floats logarithm = at_least(rough_log(kTwoElectronMassesOverI * beta_gamma2), 2);
    return kGeVCm2PerGram * (logarithm * inverse_b2 - 1) * sqrt(inverse_p2_ * inverse_b2);
  }

 private:
  Floats secant2_, inverse_p2_;
};

}  // namespace unhelix::UNHELIX_ISA
