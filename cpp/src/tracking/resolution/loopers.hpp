// A particle too soft to leave the tracker comes back to the beam again and again.
#pragma once

#include "tracking/resolution/ambiguity.hpp"

namespace unhelix {

/// Each half turn of such a looper is found as a track. Remove all but the first.
void drop_later_turns(const Geometry& geometry, const Seeder::Config& config, Resolved& resolved);

}  // namespace unhelix
