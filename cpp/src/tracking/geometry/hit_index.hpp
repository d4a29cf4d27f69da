// The hits of an event, by layer and azimuth.
#pragma once

#include <cstdint>
#include <vector>

#include "tracking/geometry/density.hpp"
#include "tracking/tuning.hpp"
#include "unhelix/seeder.hpp"

namespace unhelix {

/// Hits in flat columns, counting-sorted by layer and then into bins of phi. A hit's place in the
/// columns is its slot.
struct HitIndex {
  /// Hits are scanned up to this many at a time, and each layer is padded by as many.
  static constexpr int kChunk = 32;
  /// The z of padding and of claimed hits: they fail every cut at no cost, and overflow nothing.
  static constexpr float kGone = 1e7f;

  /// The part of the index that holds one layer.
  struct Range {
    std::int32_t begin = 0, size = 0;  ///< Its first slot, and its number of hits.
    std::int32_t first_bin = 0;        ///< Its first entry in `bin_begin`.
    std::int32_t log2_bins = 0;        ///< It has two to this power of bins.
  };

  struct alignas(16) Hit {
    float x, y, z;
    std::int32_t point;  ///< Its place in the event.
  };

  Points points;                        ///< The event.
  std::vector<Range> layers;            ///< The range of each of `Geometry::surfaces`.
  std::vector<Density> density;         ///< The density of each layer's remaining hits.
  std::vector<float> r, z;              ///< The columns for scanning runs of slots.
  std::vector<Hit> hits;                ///< The records for fetching single slots.
  std::vector<std::int32_t> bin_begin;  ///< The first slot of each bin.
  std::size_t size = 0;                 ///< The number of hits that are in the index now.
  std::size_t indexed = 0;              ///< The number of hits that were in it at first.
  LayerSet present;                     ///< The layers that had hits at first.
  float occupancy =
      0;  ///< The hits per unit of eta and azimuth, in the live parts of those layers.
  std::vector<std::int32_t> key;      ///< Scratch space, with an entry for each point.
  std::vector<std::uint64_t> claims;  ///< A bit for each slot, which stays in the cache.

  bool quiet() const { return occupancy < tuning::kQuietOccupancy; }
  bool crowded() const { return occupancy > tuning::kCrowdedOccupancy; }

  /// Whether a track has taken this hit.
  bool claimed(std::int32_t slot) const { return claims[slot >> 6] >> (slot & 63) & 1; }
  void claim(std::int32_t slot) {
    claims[slot >> 6] |= std::uint64_t{1} << (slot & 63);
    z[slot] = kGone;
  }
};

/// Index an event. Returns false if a coordinate is not finite.
template <Isa isa>
bool index_hits(const Geometry& geometry, const Points& points, HitIndex& index);

/// Estimate the density of a new index, and note which parts of which layers have hits.
/// `geometry` has the resolutions of this event's hits.
template <Isa isa>
void survey_hits(const Geometry& geometry, HitIndex& index);

/// Close the gaps that claimed hits left.
template <Isa isa>
void drop_claimed(const Geometry& geometry, HitIndex& index);

}  // namespace unhelix
