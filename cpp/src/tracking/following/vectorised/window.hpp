// Where on a layer a track's hit can be.
#pragma once

#include "tracking/geometry/vectorised/hit_errors.hpp"
#include "tracking/geometry/vectorised/scanner.hpp"
#include "tracking/vectorised/scores.hpp"

namespace unhelix::UNHELIX_ISA {

/// Where tracks cross a layer, and what chance has to offer there.
struct Target {
  Target(const Density& density, const Surface& s, const Helix& h, const Incidence& in,
         const Spread& of_track)
      : spread(of_track),
        azimuth(turns(h.x, h.y)),
        z_per_r(h.t / nonzero(in.outward, kLeastRate)),
        sector(sector_of(azimuth)),
        crowd(crowding(density, s, in.v, sector) * in.inverse_r) {}

  Spread spread;   ///< The covariance of the crossing, without a hit's errors.
  Floats azimuth;  ///< The azimuth of the crossing, in turns.
  Floats z_per_r;  ///< The track's slope there.
  Ints sector;     ///< The sector of the crossing, as in `Density`.
  Floats crowd;    ///< The chance hits per mm2 there, times 2 pi.
};

/// How a crossing relates to the layer's edges.
struct Coverage {
  Ints near;    ///< The track may have left a hit.
  Ints inside;  ///< It should have left one.
};

inline Coverage coverage(const Surface& s, const Target& at, const Incidence& in) {
  // A strip's hit stands for its whole length, so only the track's own error blurs the edge.
  const Floats blur = tuning::kSigmas * rough_sqrt(at.spread.vv + square(s.edge_blur()));
  const Floats fringe = s.half_depth * s.along(in.inverse_rate, abs(at.z_per_r));
  const Floats margin = min(in.v - s.v_min, s.v_max - in.v);
  return {margin > -fringe - blur - s.half_strip(), margin > fringe + 0.5f * blur};
}

/// Where the hits with a chi2 below `gate` lie.
inline Window window_around(const Surface& s, const Helix& h, const Target& at, const Incidence& in,
                            float gate) {
  const Floats drift = s.half_depth * abs(in.slope);
  const Floats sideways = rough_sqrt(gate * (at.spread.uu + s.widest_u)) + drift;
  const Floats lengthways = rough_sqrt(gate * (at.spread.vv + s.widest_v));
  // The track's line in (r, z) bends a little within the layer.
  const Floats in_r = square(drift) * in.inverse_r + s.along(lengthways, Floats{});
  const Floats z = h.z - at.z_per_r * in.r,
               height = in_r * abs(at.z_per_r) + s.across(lengthways, Floats{});
  return {at.azimuth, sideways * in.inverse_r * (0.5f / kPi), z - height, at.z_per_r, z + height,
          at.z_per_r};
}

}  // namespace unhelix::UNHELIX_ISA
