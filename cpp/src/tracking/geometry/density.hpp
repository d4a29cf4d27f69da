// How densely a layer's hits lie, which is what chance has to offer a track.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "tracking/geometry/geometry.hpp"

namespace unhelix {

/// The density at a place is `along` there, times `around` there, over the circumference.
struct Density {
  static constexpr int kSectors = 32;  ///< Azimuth has this many; a set of them is one 32-bit mask.

  std::array<float, Surface::kBins> along{};  ///< The hits per mm of v, in each bin.
  std::array<float, kSectors> around{};       ///< The density of each sector over the mean.
  float concentration = 1;                    ///< The mean of `around` at the hits.
  std::uint32_t filled = 0;  ///< A bit for each bin in or next to which hits are left.
  /// The sectors in or next to which the layer had hits at first. Elsewhere it may be dead, absent
  /// or cropped, so that a missing hit counts against no track.
  std::uint32_t live = 0;
  std::uint32_t live_bins = 0;  ///< The same for the bins.
  bool partial = false;         ///< The gap between them is too wide to be chance.

  /// Estimate it from the hits' v, and from the first hit of each of 2^n equal bins of azimuth.
  void estimate(const Surface& surface, std::span<const float> v,
                std::span<const std::int32_t> bin_begin);
  /// Set `live`, `live_bins` and `partial`, after the first `estimate`. `occupied` has a bit for
  /// each sector with a hit.
  void mark_live(std::uint32_t occupied, int hits);
};

/// A bit for each sector that holds a hit. The arguments are as for `Density::estimate`.
std::uint32_t occupied_sectors(int hits, std::span<const std::int32_t> bin_begin);

}  // namespace unhelix
