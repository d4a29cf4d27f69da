// A layer's resolution in one event, where hits may bring their own errors.
#pragma once

#include "tracking/geometry/hit_index.hpp"

namespace unhelix {

/// Set the resolution of `layer` from a sample of its hits, which lie in `range`, and from what is
/// `stated` for it. `spread` is added to every error in quadrature, in mm.
void adapt_resolution(const Surface& stated, const HitIndex& index, const HitIndex::Range& range,
                      float spread, Surface& layer);

}  // namespace unhelix
