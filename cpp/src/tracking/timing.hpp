// The times of hits and tracks. Time does not enter the search itself.
#pragma once

#include "tracking/geometry/hit_index.hpp"

namespace unhelix {

/// Claim the hits that no particle can have left which started within `max_t0` of zero, with at
/// least `min_pt`, and which is no heavier than a proton or than `mass` in GeV.
void claim_out_of_time(const Seeder::Config& config, float mass, HitIndex& index);

/// Fill `t0` and `sigma_t0`, if the hits have times and errors of those. There is one mass in GeV
/// for all tracks, or one for each. A track without a timed hit gets NaN.
void fill_times(const Geometry& geometry, const Seeder::Config& config, const Points& points,
                std::span<const float> masses, Tracks& tracks);

}  // namespace unhelix
