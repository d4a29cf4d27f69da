// Short tracks that are made of another's spare hits.
#pragma once

#include "tracking/resolution/ambiguity.hpp"

namespace unhelix {

/// Give such hits to their track. It had no room for them where three or four sensors overlap, or
/// it had chosen a close neighbour's hits in their place, and lost those.
void join_duplicates(const Geometry& geometry, const Seeder::Config& config, const Points& points,
                     Resolved& resolved);

}  // namespace unhelix
