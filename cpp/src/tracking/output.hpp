// From the accepted of an event to the columns that the caller gets.
#pragma once

#include <span>

#include "tracking/resolution/ambiguity.hpp"

namespace unhelix {

/// The accepted that are likely enough and may be above the least pT. `hits` holds points for
/// slots.
Tracks write_tracks(const Geometry& geometry, const Seeder::Config& config,
                    std::span<const Accepted> accepted, std::span<const TrackHit> hits);

}  // namespace unhelix
