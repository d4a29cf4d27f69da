// From peaks to seeds: three of a peak's hits are scored as any seed is, and then followed.
#include <unordered_set>

#include "tracking/seeds/scan.hpp"
#include "tracking/seeds/scan_tuning.hpp"
#include "tracking/seeds/vectorised/triplets.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

/// Keys are compared this many at a time, which is enough for most windows.
constexpr int kRun = 32;
/// The hits of this many peaks are fetched at once.
constexpr std::size_t kPeakBatch = 64;
/// A group is followed once it has this many seeds, which bounds its memory.
constexpr std::size_t kBatch = 8192;
constexpr std::size_t kMaxPeakSeeds =
    tuning::kMaxPeakHits * tuning::kMaxPeakHits * tuning::kMaxPeakHits;

/// The hits that peaks have on the same three layers.
struct Group {
  std::array<std::uint8_t, 3> layers{};
  std::size_t count = 0;
  std::unique_ptr<std::array<std::int32_t, 3>[]> slots{
      new std::array<std::int32_t, 3>[kBatch + kMaxPeakSeeds]};
};

struct Scratch {
  static constexpr int kLog2Seen = 12;

  std::vector<Group> groups;
  std::array<std::uint32_t, 256> last_group{};  ///< A guess at the group for each hash of layers.
  /// Hashes of recent seeds, since neighbouring trials have peaks of the same hits.
  std::array<std::uint64_t, 1 << kLog2Seen> seen;
  std::unordered_set<std::uint64_t> crowds;  ///< Hashes of the peaks with many hits.
  LayerTriplets triplets{0, 0, {Partner{0, false}}, {Partner{0, false}}, {}};
};

/// A run of a layer's keys, and a bit for each of the first `kRun` that fills a peak's bin.
struct Run {
  std::int32_t begin, end;
  Bits inside;
};

Run run_of(const Rings& rings, const Peak::Window& w) {
  // The buckets go on past a whole turn.
  return {rings.bucket_begin[w.azimuth >> rings.bucket_shift],
          rings.bucket_begin[((w.azimuth + w.width) >> rings.bucket_shift) + 1], 0};
}

Bits inside(const Rings& rings, const Peak::Window& w, int begin, int end) {
  const Ints low = splat(w.low_row << 16 | w.azimuth);
  const Ints width = splat((w.end_row - 1 - w.low_row) << 16 | w.width);
  Bits set = 0;
#pragma GCC unroll 8
  for (int lane = 0; lane < kRun; lane += kLanes) {
    using Halves = std::uint16_t __attribute__((vector_size(sizeof(Ints))));
    const Halves above = Halves(load(&rings.keys[begin + lane])) - Halves(low);
    set |= bits(Ints(above <= Halves(width)) == -1) << lane;
  }
  return set & first(end - begin);
}

/// The free hits that fill a peak's bin on one layer.
struct PeakHits {
  std::int32_t slots[tuning::kMaxPeakHits + kRun];
  int count = 0;

  void find(const HitIndex& index, const Rings& rings, const Peak::Window& w, Run run,
            std::size_t& capped) {
    while (true) {
      for_each_bit(run.inside, [&](int place) {
        slots[count] = rings.slots[run.begin + place];
        count += !index.claimed(slots[count]);
      });
      if (count > tuning::kMaxPeakHits) [[unlikely]] {
        ++capped, count = tuning::kMaxPeakHits;
        return;
      }
      if ((run.begin += kRun) >= run.end) return;
      run.inside = inside(rings, w, run.begin, run.end);
    }
  }

  std::span<const std::int32_t> all() const { return {slots, std::size_t(count)}; }
};

class PeakFollower {
 public:
  PeakFollower(const Search& search, const Search& slid_search, const Zone& zone,
               std::span<const Rings> rings, Worker& worker)
      : search_(search),
        slid_search_(slid_search),
        rings_(rings),
        worker_(worker),
        s_(worker.seed_scratch.as<Scratch>()) {
    s_.seen.fill(0), s_.crowds.clear();
    s_.triplets.crossed = zone.crossed;
  }

  /// Peaks lie all over the layers, so their hits are fetched in short loops without branches, in
  /// which the processor waits for many at once.
  void add(std::span<const Peak> peaks) {
    std::array<Run, 3> runs[kPeakBatch];
    const auto for_windows = [&](auto&& visit) {
      for (std::size_t p = 0; p < peaks.size(); ++p) {
#pragma GCC unroll 3
        for (int i = 0; i < 3; ++i)
          visit(rings_[peaks[p].layers[i]], peaks[p].windows[i], runs[p][i]);
      }
    };
    for_windows([](const Rings& rings, const Peak::Window& w, Run& run) {
      run = run_of(rings, w);
      __builtin_prefetch(&rings.keys[run.begin]);
    });
    for_windows([](const Rings& rings, const Peak::Window& w, Run& run) {
      run.inside = inside(rings, w, run.begin, run.end);
      __builtin_prefetch(&rings.slots[run.begin + std::countr_zero(run.inside)]);
    });
    for (std::size_t p = 0; p < peaks.size(); ++p) add(peaks[p], runs[p]);
  }

  void finish() {
    for (Group& group : std::span(s_.groups).first(groups_)) follow(group);
  }

 private:
  void add(const Peak& peak, const std::array<Run, 3>& runs) {
    Group& group = group_of(peak);
    if (group.count >= kBatch) follow(group);
    std::array<std::int32_t, 3>* seeds = group.slots.get() + group.count;
    const auto& [inner, middle, outer] = runs;
    const int longest =
        std::max({inner.end - inner.begin, middle.end - middle.begin, outer.end - outer.begin});
    const int count =
        std::popcount(inner.inside) * std::popcount(middle.inside) * std::popcount(outer.inside);
    if (longest > kRun || count > tuning::kMaxPeakHits) [[unlikely]]
      return add_crowded(peak, runs, group);
    const auto slots = [&](int i) { return rings_[peak.layers[i]].slots.data() + runs[i].begin; };
    const std::int32_t *inners = slots(0), *middles = slots(1), *outers = slots(2);
    // One loop counts through the three sets, as nested ones would each be mispredicted.
    Bits i = inner.inside, m = middle.inside, o = outer.inside;
    for (int n = 0; n < count; ++n) {
      seeds[n] = {inners[std::countr_zero(i)], middles[std::countr_zero(m)],
                  outers[std::countr_zero(o)]};
      o &= o - 1, m &= m - (o == 0), i &= i - (m == 0);
      o |= outer.inside & -Bits(o == 0), m |= middle.inside & -Bits(m == 0);
    }
    group.count += count;
  }

  [[gnu::noinline]] void add_crowded(const Peak& peak, const std::array<Run, 3>& runs,
                                     Group& group) {
    std::array<PeakHits, 3> hits;
    for (int i = 0; i < 3; ++i) {
      hits[i].find(search_.index, rings_[peak.layers[i]], peak.windows[i], runs[i], worker_.capped);
    }
    if (hits[0].count * hits[1].count * hits[2].count > tuning::kMaxPeakHits && !is_new(hits))
      return;
    for (const std::int32_t inner : hits[0].all()) {
      for (const std::int32_t middle : hits[1].all()) {
        for (const std::int32_t outer : hits[2].all())
          group.slots[group.count++] = {inner, middle, outer};
      }
    }
  }

  Group& group_of(const Peak& peak) {
    const auto [inner, middle, outer] = peak.layers;
    std::uint32_t& last = s_.last_group[(inner * 13 + middle * 5 + outer) % s_.last_group.size()];
    if (last < groups_ && s_.groups[last].layers == peak.layers) [[likely]]
      return s_.groups[last];
    for (last = 0; last < groups_; ++last) {
      if (s_.groups[last].layers == peak.layers) return s_.groups[last];
    }
    if (s_.groups.size() == groups_) s_.groups.emplace_back();
    Group& group = s_.groups[groups_++];
    group.layers = peak.layers, group.count = 0;
    return group;
  }

  static std::uint64_t mixed(std::uint64_t hash, std::int32_t slot) {
    return (std::rotl(hash, 32) + std::uint64_t(slot)) * 0x9e3779b97f4a7c15;
  }

  bool is_new(std::uint64_t hash) {
    return std::exchange(s_.seen[hash >> (64 - Scratch::kLog2Seen)], hash) != hash;
  }

  /// In a dense jet a great many peaks have the same many hits.
  bool is_new(const std::array<PeakHits, 3>& hits) {
    std::uint64_t hash = 1;
    for (const PeakHits& layer : hits) {
      for (const std::int32_t slot : layer.all()) hash = mixed(hash, slot);
    }
    return s_.crowds.insert(hash).second;
  }

  void follow(Group& group) {
    const auto [inner, middle, outer] = group.layers;
    const Surface& last_layer = search_.geometry.surfaces[outer];
    const bool slides = last_layer.stereo && search_.sliding == Sliding::yes &&
                        !search_.geometry.surfaces[middle].stereo;
    const TripletJudge judge(slides ? slid_search_ : search_, inner, middle, outer);
    worker_.seeds.clear();
    const std::span slots(group.slots.get(), std::exchange(group.count, 0));
    for (int i = 0, count = int(slots.size()); i < count; i += kLanes) {
      const auto hits = [&](int place) {
        return fetch(search_.index,
                     [&](int lane) { return slots[std::min(i + lane, count - 1)][place]; });
      };
      const Position first_hit = hits(0), middle_hit = hits(1), last_hit = hits(2);
      const Floats slide =
          slides ? slide_of(last_hit, middle_hit, first_hit, last_layer) : Floats{};
      const Triplets t =
          judge(first_hit, middle_hit, slides ? slid(last_hit, -slide, last_layer) : last_hit);
      const Ints good = t.possible & (t.score > search_.iteration.drop_score);
      for_each_bit(bits(good) & first(count - i), [&](int lane) {
        const auto& own = slots[i + lane];
        const auto claimed = [&](std::int32_t slot) { return search_.index.claimed(slot); };
        if (std::ranges::any_of(own, claimed) ||
            !is_new(mixed(mixed(mixed(0, own[0]), own[1]), own[2])))
          return;
        worker_.seeds.push_back({own[0], own[1], own[2], inner, outer, t.score[lane],
                                 t.on_beam[lane], 2 * t.bend[lane], 4 * t.bend_variance[lane],
                                 slide[lane]});
      });
    }
    if (worker_.seeds.empty()) return;
    s_.triplets.inner[0].layer = inner, s_.triplets.middle = middle,
    s_.triplets.outer[0].layer = outer;
    s_.triplets.outer[0].slid = slides;
    follow_seeds<kIsa>(search_, s_.triplets, worker_);
  }

  const Search &search_, &slid_search_;
  const std::span<const Rings> rings_;
  Worker& worker_;
  Scratch& s_;
  std::size_t groups_ = 0;  ///< The number of the scratch's groups that are in use.
};

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {

template <>
void follow_peaks<UNHELIX_ISA::kIsa>(const Search& search, const Search& slid_search,
                                     const Zone& zone, std::span<const Rings> rings,
                                     std::span<const Peak> peaks, Worker& worker) {
  if (peaks.empty()) return;
  UNHELIX_ISA::PeakFollower follower(search, slid_search, zone, rings, worker);
  for (std::size_t i = 0; i < peaks.size(); i += UNHELIX_ISA::kPeakBatch) {
    follower.add(peaks.subspan(i, std::min(UNHELIX_ISA::kPeakBatch, peaks.size() - i)));
  }
  follower.finish();
}

}  // namespace unhelix
