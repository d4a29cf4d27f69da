// The iterations over an event, and the tracks that each expects.
#pragma once

#include <array>
#include <vector>

#include "tracking/geometry/geometry.hpp"
#include "tracking/tuning.hpp"
#include "unhelix/seeder.hpp"

namespace unhelix {

/// The helices that one iteration over the remaining hits looks for.
struct Iteration {
  float min_curvature;  ///< 1/mm; stiffer tracks were an earlier iteration's
  float max_curvature;  ///< 1/mm
  float max_d0;         ///< from the beam, mm
  float max_z0;         ///< from the centre of the beam region, mm
  bool displaced;       ///< a track may start on any layer
  bool far = false;     ///< and so late that only the outer layers see it
  /// What it is worth, as a share of a whole iteration, in an event that is not crowded and in one
  /// that is.
  std::array<float, 2> worth{1, 1};

  /// chi2 of a triplet. Soft tracks' errors are nearly all scattering, which is overstated.
  float gate() const { return min_curvature > 0 ? tuning::kSoftSeedGate : tuning::kSeedGate; }
};

/// From high to low pT, then further and further from the beam.
std::vector<Iteration> plan_iterations(const Geometry& geometry, const Seeder::Config& config);

/// How common an iteration's tracks are, up to a factor. `z0` is from the centre of the beam
/// region.
float abundance(const Iteration& iteration, float d0, float z0, float eta);

}  // namespace unhelix
