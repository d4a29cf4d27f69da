// The iterations over an event. Each takes the hits of its tracks, which thins out the wider
// windows of the next.
#pragma once

#include <vector>

#include "tracking/geometry/geometry.hpp"
#include "unhelix/seeder.hpp"

namespace unhelix {

/// What sets one kind of iteration apart from the others. iterations.cpp has the table.
struct IterationRules {
  /// Tracks are expected to come from the beam line, and score for pointing at it.
  bool from_beam;
  /// Tracks are soft, so that their errors are nearly all scattering.
  bool soft;
  /// Tracks may start so far out that only the outer layers see them.
  bool starts_late;
  /// Few tracks are expected beyond this |eta|.
  float max_eta;
  /// Seeds avoid a layer that they would meet at an angle with a larger sine than this.
  float max_incidence;
  /// A bin is searched if it adds this share of the tracks for each doublet of a middle hit.
  float least_yield;
  /// The largest chi2 of a seed.
  float seed_gate;
  /// The number of seeds that a middle hit keeps, best first.
  int seeds_per_hit;
  /// A seed or a branch is given up below this score.
  float drop_score;
  /// The score of a track that starts beyond the innermost layer that it points through.
  float late_start_score;
  /// On the way in, a hit must beat a hole by this score.
  float inward_caution;
  /// A branch needs this score to become a candidate.
  float least_score;
  /// A branch that starts late or stops early, as most chance ones do, needs this score.
  float least_partial_score;
  /// The hits at a track's end are kept if they have this score on average.
  float least_last_score;
  /// A track is kept if its pT is within this many standard deviations of the iteration's range.
  float pt_sigmas;
};

/// The events that an iteration is run on. See `tuning::kCrowdedOccupancy`.
enum class RunsOn { all, uncrowded };

/// The helices that one iteration looks for among the remaining hits, and its rules.
struct Iteration : IterationRules {
  float min_curvature;  ///< Stiffer tracks were an earlier iteration's, in 1/mm.
  float max_curvature;  ///< The largest curvature, in 1/mm.
  float max_d0;         ///< The largest distance from the beam, in mm.
  float max_z0;         ///< The largest distance from the centre of the beam region, in mm.
  RunsOn runs_on = RunsOn::all;  ///< Other events skip it.

  /// How common its tracks are, up to a factor. `z0` is from the centre of the beam region.
  float abundance(float d0, float z0, float eta) const;
};

/// From high to low pT, then further and further from the beam.
std::vector<Iteration> plan_iterations(const Geometry& geometry, const Seeder::Config& config);

/// The largest |z0| that any iteration looks for, from the centre of the beam region, in mm.
float reach_in_z0(const Seeder::Config& config);

}  // namespace unhelix
