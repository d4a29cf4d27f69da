// Branches that have run together.
#pragma once

#include "tracking/following/vectorised/branches.hpp"

namespace unhelix::UNHELIX_ISA {

/// Two branches that took the same last two hits will go the same way, so the better one is enough.
/// Overlapping sensors, close calls and kinks give most tracks several.
class Merger {
 public:
  /// Give up all but the best of such branches, among those that took a hit on the layer of this
  /// `rank`.
  void merge(std::span<Branches> all, int rank) {
    const std::size_t room = (all.size() + 1) * kLanes;
    if (branches_.size() < room) branches_.resize(room), ways_.resize(room), scores_.resize(room);
    int count = 0;
    for (int first = 0; const Branches& b : all) {
      const Bits keep = bits(b.alive & (b.rank == rank) & (b.way != 0) & (b.score > 0));
      compress(&ways_[count], b.way, keep), compress(&scores_[count], Ints(b.score), keep);
      count += compress(&branches_[count], first + lane_numbers(), keep);
      first += kLanes;
    }
    // Ways that share an entry only hide a merger, and do so whatever the order of the branches.
    for (int i = 0; i < count; ++i) leader(i) = std::max(leader(i), standing(i));
    for (int i = 0; i < count; ++i) {
      const bool beaten = (std::int32_t(leader(i)) == ways_[i]) & (leader(i) > standing(i));
      all[branches_[i] / kLanes].alive[branches_[i] % kLanes] = -std::int32_t(!beaten);
    }
    for (int i = 0; i < count; ++i) leader(i) = 0;
  }

 private:
  static constexpr int kEntryBits = 11;

  /// Positive floats order as their bits do.
  std::uint64_t standing(int i) const {
    return std::uint64_t(scores_[i]) << 32 | std::uint32_t(ways_[i]);
  }
  std::uint64_t& leader(int i) { return leaders_[std::uint32_t(ways_[i]) >> (32 - kEntryBits)]; }

  std::vector<std::int32_t> branches_, ways_, scores_;
  std::uint64_t leaders_[1 << kEntryBits] = {};
};

/// Note that the branches in `mask` took the hits in `slots`.
inline void take_way(Branches& b, Ints mask, Ints slots) {
  const Unsigneds mixed = (Unsigneds(b.last) * 0x85ebca6b + Unsigneds(slots)) * 0x9e3779b1;
  b.way = mask ? Ints(mixed) : b.way;
  b.last = mask ? slots : b.last;
}

}  // namespace unhelix::UNHELIX_ISA
