// Tracks that are made of another's spare hits.
#pragma once

#include "tracking/resolution/ambiguity.hpp"

namespace unhelix {

/// Where three or four sensors overlap, the hits that a track had no room for make a short one
/// beside it. Give them to the track.
void join_duplicates(const Points& points, Resolved& resolved);

}  // namespace unhelix
