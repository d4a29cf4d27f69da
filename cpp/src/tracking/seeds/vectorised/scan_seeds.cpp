// From peaks to seeds: three of a peak's hits are scored as any seed is, and then followed.
#include "tracking/seeds/scan.hpp"
#include "tracking/seeds/scan_tuning.hpp"
#include "tracking/seeds/vectorised/triplets.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

/// The hits that peaks have on the same three layers.
struct Group {
  std::array<std::uint8_t, 3> layers;
  std::vector<std::array<std::int32_t, 3>> slots;
};

struct Scratch {
  static constexpr int kLog2Seen = 12;

  std::vector<Group> groups;
  /// Hashes of recent seeds, since neighbouring trials have peaks of the same hits.
  std::array<std::uint64_t, 1 << kLog2Seen> seen;
  LayerTriplets triplets{0, 0, {Partner{0, false}}, {Partner{0, false}}, {}};
};

/// The free hits that fill a peak's bin on one layer.
struct PeakHits {
  std::int32_t slots[tuning::kMaxPeakHits + 2 * kBlock];
  int count;

  /// Returns whether there are any.
  bool find(const HitIndex& index, const Rings& rings, const Peak::Window& w, std::size_t& capped) {
    count = 0;
    const int last = w.azimuth + w.width;
    add(index, rings, w, w.azimuth, std::min(last, Rings::kTurn - 1));
    if (last >= Rings::kTurn) [[unlikely]] {
      const int start = w.azimuth >> rings.bucket_shift << rings.bucket_shift;
      if (start > 0) add(index, rings, w, 0, std::min(last - Rings::kTurn, start - 1));
    }
    if (count > tuning::kMaxPeakHits) [[unlikely]]
      ++capped, count = tuning::kMaxPeakHits;
    return count > 0;
  }

  std::span<const std::int32_t> all() const { return {slots, std::size_t(count)}; }

 private:
  /// Search the buckets of the azimuths from `low` to `high`.
  void add(const HitIndex& index, const Rings& rings, const Peak::Window& w, int low, int high) {
    const int end = rings.bucket_begin[(high >> rings.bucket_shift) + 1];
    for (int i = rings.bucket_begin[low >> rings.bucket_shift];
         i < end && count <= tuning::kMaxPeakHits; i += kBlock) {
      Bits inside = 0;
#pragma GCC unroll 4
      for (int lane = 0; lane < kBlock; lane += kLanes) {
        const Ints keys = load(&rings.keys[i + lane]), row = keys >> 16;
        inside |= bits((row >= w.low_row) & (row < w.end_row) &
                       (((keys - w.azimuth) & (Rings::kTurn - 1)) <= w.width))
                  << lane;
      }
      for_each_bit(inside & first(end - i), [&](int place) {
        slots[count] = rings.slots[i + place];
        count += !index.claimed(slots[count]);
      });
    }
  }
};

class PeakFollower {
 public:
  PeakFollower(const Search& search, const Zone& zone, std::span<const Rings> rings, Worker& worker)
      : search_(search), rings_(rings), worker_(worker), s_(worker.seed_scratch.as<Scratch>()) {
    s_.seen.fill(0);
    s_.triplets.crossed = zone.crossed;
  }

  void add(const Peak& peak) {
    std::array<PeakHits, 3> hits;
    for (const int i : {1, 2, 0}) {
      if (!hits[i].find(search_.index, rings_[peak.layers[i]], peak.windows[i], worker_.capped))
        return;
    }
    Group& group = group_of(peak);
    for (const std::int32_t inner : hits[0].all()) {
      for (const std::int32_t middle : hits[1].all()) {
        for (const std::int32_t outer : hits[2].all()) {
          if (is_new(inner, middle, outer)) group.slots.push_back({inner, middle, outer});
        }
      }
    }
    if (group.slots.size() >= kBatch) follow(group);
  }

  void finish() {
    for (Group& group : std::span(s_.groups).first(groups_)) follow(group);
  }

 private:
  /// A group is followed once it has this many, which bounds its memory.
  static constexpr std::size_t kBatch = 16384;

  Group& group_of(const Peak& peak) {
    for (Group& group : std::span(s_.groups).first(groups_)) {
      if (group.layers == peak.layers) return group;
    }
    if (s_.groups.size() == groups_) s_.groups.emplace_back();
    Group& group = s_.groups[groups_++];
    group.layers = peak.layers, group.slots.clear();
    return group;
  }

  bool is_new(std::uint64_t inner, std::uint64_t middle, std::uint64_t outer) {
    constexpr std::uint64_t kMix = 0x9e3779b97f4a7c15;
    const std::uint64_t hash = ((inner << 32 | middle) * kMix + outer) * kMix;
    return std::exchange(s_.seen[hash >> (64 - Scratch::kLog2Seen)], hash) != hash;
  }

  void follow(Group& group) {
    const auto [inner, middle, outer] = group.layers;
    const TripletJudge judge(search_, inner, middle, outer);
    worker_.seeds.clear();
    const auto& slots = group.slots;
    for (int i = 0, count = int(slots.size()); i < count; i += kLanes) {
      const auto hits = [&](int place) {
        return fetch(search_.index,
                     [&](int lane) { return slots[std::min(i + lane, count - 1)][place]; });
      };
      const Triplets t = judge(hits(0), hits(1), hits(2));
      const Ints good = t.possible & (t.score > search_.iteration.drop_score);
      for_each_bit(bits(good) & first(count - i), [&](int lane) {
        const auto& own = slots[i + lane];
        worker_.seeds.push_back({own[0], own[1], own[2], inner, outer, t.score[lane],
                                 t.on_beam[lane], 2 * t.bend[lane], 4 * t.bend_variance[lane], 0});
      });
    }
    group.slots.clear();
    if (worker_.seeds.empty()) return;
    s_.triplets.inner[0].layer = inner, s_.triplets.middle = middle,
    s_.triplets.outer[0].layer = outer;
    follow_seeds<kIsa>(search_, s_.triplets, worker_);
  }

  const Search& search_;
  const std::span<const Rings> rings_;
  Worker& worker_;
  Scratch& s_;
  std::size_t groups_ = 0;  ///< The number of the scratch's groups that are in use.
};

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {

template <>
void follow_peaks<UNHELIX_ISA::kIsa>(const Search& search, const Zone& zone,
                                     std::span<const Rings> rings, std::span<const Peak> peaks,
                                     Worker& worker) {
  if (peaks.empty()) return;
  UNHELIX_ISA::PeakFollower follower(search, zone, rings, worker);
  for (const Peak& peak : peaks) follower.add(peak);
  follower.finish();
}

}  // namespace unhelix
