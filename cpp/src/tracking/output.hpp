// From the tracks of an event to the columns that the caller gets.
#pragma once

#include "tracking/resolution/ambiguity.hpp"

namespace unhelix {

/// The tracks that are likely enough and may be above the least pT.
Tracks write_tracks(const Geometry& geometry, const Seeder::Config& config,
                    const Resolved& resolved);

}  // namespace unhelix
