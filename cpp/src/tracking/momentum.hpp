// The transverse momentum that is reported for a measured curvature.
#pragma once

#include <algorithm>
#include <cmath>

#include "tracking/tuning.hpp"

namespace unhelix {

/// The pT in GeV for a measurement of 1/pT and its error. Soft particles are so much commoner than
/// hard ones that a curvature within its error of zero is seldom a hard one's, unless that error is
/// itself a hard track's curvature. Such a track reads as the pT at which its error is 100%.
inline float reported_pt(float inverse_pt, float error) {
  constexpr float kMaxPt = 1e6f;
  const float least = error * tuning::kHardPt > 1 ? error : 0;
  return 1 / std::max({std::abs(inverse_pt), least, 1 / kMaxPt});
}

}  // namespace unhelix
