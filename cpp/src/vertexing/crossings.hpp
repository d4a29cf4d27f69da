// A quick look at many tracks at once: where do two of them meet, and which pass a given point?
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "unhelix/vertexing.hpp"

namespace unhelix::vertexing {

/// This radius in mm is beyond any tracker.
inline constexpr float kAnywhere = 5000;

/// A helix and its rough errors, for one track or for a vector of tracks.
template <class Number>
struct Circle {
  Number sin_phi, cos_phi, d0, z0;
  Number slope;                   ///< dz per unit of arc in the bending plane
  Number k;                       ///< turn per unit of that arc, anticlockwise
  std::array<Number, 5> across;   ///< its variance across itself, in rising powers of that arc
  std::array<Number, 3> along_z;  ///< and in z
  Number pt;
  Number inner2, outer2;         ///< the squared radii between which the track starts
  Number worth, pointing_worth;  ///< as in `Pairing`
};

struct Crossing {
  std::int32_t first, second;
  std::array<float, 3> position;
  float chi2;  ///< rough
};

/// Where a track of `first` meets one of `second` within the `limits`; a pair that
/// meets twice gives both crossings, one after the other. If the two are the same span, each pair
/// comes once.
template <Isa>
std::vector<Crossing> find_crossings(std::span<const Circle<float>> first,
                                     std::span<const Circle<float>> second,
                                     const PairLimits& limits);

/// Append how each of the `circles` passes each of the `vertices`, if its chi2 is under `max_chi2`.
/// The tracks are given as rows of `circles`.
template <Isa>
void find_passes(std::span<const Circle<float>> circles, const Places& vertices, float max_chi2,
                 Passes& out);

}  // namespace unhelix::vertexing
