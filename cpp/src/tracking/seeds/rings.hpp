// The hits of one layer as rings of bits, once they are unraveled about one helix.
#pragma once

#include <cstdint>
#include <vector>

#include "tracking/seeds/scan_plan.hpp"

namespace unhelix {

/// A band, or its mirror image.
struct SidedBand {
  const ScanBand& band;
  float side;  ///< 1 or -1.

  float bend() const { return side * band.bend; }
  float lean() const { return side * band.lean; }
};

/// A ring of `bins` bits for each row of eta. With `width` bytes to a ring, bin b is bit b / width
/// of byte b % width. So a ring is rotated by one bin if it is read from its next byte on.
struct Rings {
  /// Azimuths are whole numbers, with this many to a turn.
  static constexpr int kTurn = 1 << 16;

  struct alignas(64) Block {
    std::uint8_t bytes[kBinsPerBlock / 8];
  };

  std::vector<Block> blocks;  ///< Row after row.

  // The hits behind the bits, sorted into buckets of azimuth. Only layers that seed have them. The
  // first buckets are repeated at the end, so that no window need wrap around.
  int bucket_shift = 0;                    ///< An azimuth's bucket is its bits above this one.
  std::vector<std::int32_t> bucket_begin;  ///< The first of each bucket's `keys`.
  std::vector<std::int32_t> keys;          ///< A hit's row times `kTurn`, plus its azimuth.
  std::vector<std::int32_t> slots;         ///< Its slot in the index.
};

/// Make the rings of a layer's free hits.
template <Isa isa>
void unravel_layer(const Search& search, SidedBand band, int layer, Rings& rings, Worker& worker);

}  // namespace unhelix
