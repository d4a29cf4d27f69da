// The hits of an event, by layer and azimuth.
#pragma once

#include <cstdint>
#include <vector>

#include "tracking/geometry/geometry.hpp"
#include "unhelix/seeder.hpp"

namespace unhelix {

/// Hits in flat columns, counting-sorted by layer and then into bins of phi. A hit's place in the
/// columns is its slot.
struct HitIndex {
  /// Hits are scanned up to this many at a time, and each layer is padded by as many.
  static constexpr int kChunk = 32;
  /// The z of padding and of claimed hits: they fail every cut at no cost, and overflow nothing.
  static constexpr float kGone = 1e7f;

  struct Range {
    std::int32_t begin = 0, size = 0;  ///< slots
    std::int32_t first_bin = 0;
    std::int32_t log2_bins = 0;
  };

  struct alignas(16) Hit {
    float x, y, z;
    std::int32_t point;  ///< index in the event
  };

  std::vector<Range> layers;
  /// Hits per mm of v in each bin of each layer, smoothed: what chance has to offer.
  std::vector<std::array<float, Surface::kBins>> density;
  std::vector<float> r, z;              ///< for scanning runs of slots
  std::vector<Hit> hits;                ///< for fetching single ones
  std::vector<std::int32_t> bin_begin;  ///< first slot of each bin
  std::size_t size = 0;                 ///< hits on layers

  /// Scratch space, one entry a point.
  std::vector<std::int32_t> key;

  /// One bit a slot, which unlike the columns stays in the cache.
  std::vector<std::uint64_t> claims;

  bool claimed(std::int32_t slot) const { return claims[slot >> 6] >> (slot & 63) & 1; }
  void claim(std::int32_t slot) {
    claims[slot >> 6] |= std::uint64_t{1} << (slot & 63);
    z[slot] = kGone;
  }
};

/// Index an event. Returns false if a coordinate is not finite.
template <Isa isa>
bool index_hits(const Geometry& geometry, const Points& points, HitIndex& index);

/// Close the gaps that claimed hits left.
template <Isa isa>
void drop_claimed(const Geometry& geometry, HitIndex& index);

}  // namespace unhelix
