// Highland's formula for multiple scattering, on numbers or on vectors of them.
#pragma once

namespace unhelix {

/// The variance of the projected scattering angle per radiation length, at the leading term.
/// `inverse_p2` is one over the squared momentum, and it and the mass are in GeV.
template <class Number, class Mass>
Number scattering_per_x0(Number inverse_p2, Mass mass) {
  constexpr float kHighlandGeV = 0.0136f;
  return kHighlandGeV * kHighlandGeV * inverse_p2 * (1 + mass * mass * inverse_p2);
}

/// The factor on that angle, given the log of the radiation lengths crossed over beta squared.
template <class Number>
Number highland_factor(Number log_thickness) {
  return 1 + 0.038f * log_thickness;
}

}  // namespace unhelix
