// Which layer a point lies on.
#pragma once

#include "simd/lanes.hpp"
#include "tracking/geometry/geometry.hpp"

namespace unhelix::UNHELIX_ISA {

/// The layer of a point that lies on none.
inline constexpr int kOffLayer = 255;
/// This distance in mm is beyond any detector, and safe to square.
inline constexpr float kFarAwayMm = 1e6f;

inline Ints inside(const Layer& box, Floats r, Floats z) {
  return (r >= box.r_min) & (r <= box.r_max) & (z >= box.z_min) & (z <= box.z_max);
}

inline Ints layer_of(const Geometry& geometry, Floats r, Floats z) {
  Ints layer = splat(kOffLayer);
  Floats nearest = splat(kFarAwayMm);
  for (int l = 0; l < std::ssize(geometry.surfaces); ++l) {
    const Surface& s = geometry.surfaces[l];
    Ints here = inside(s.catchment, r, z);
    if (!bits(here)) continue;
    // Where catchments overlap, the layer that the point is least beyond the edge of.
    const Floats v = s.along(r, z), beyond = max(s.v_min - v, v - s.v_max) / s.sigma_v;
    const Floats depth = at_least(beyond, 0) + 0.01f * abs(s.across(r, z) - s.position);
    here &= depth < nearest;
    layer = here ? splat(l) : layer;
    nearest = here ? depth : nearest;
  }
  return layer;
}

}  // namespace unhelix::UNHELIX_ISA
