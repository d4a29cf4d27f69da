// The user's limits, applied to the tracks as they are returned.
#pragma once

#include "unhelix/seeder.hpp"

namespace unhelix {

/// Remove the tracks whose time, or whose fitted pT, d0 or z0, lies clearly beyond the limits. In a
/// displaced search, those that miss the beam region are marked and not removed.
void apply_limits(const Seeder::Config& config, Tracks& tracks);

/// Give the tracks of a detector without a field no pT and no charge.
void forget_momenta(Tracks& tracks);

}  // namespace unhelix
