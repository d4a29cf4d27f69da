// Finding the hits that lie in many small windows on a layer.
//
// Windows hold a few hits each, so a loop over one window's hits would spend its time on
// mispredicted branches. Here every loop runs over a whole batch and has no branch inside.
#pragma once

#include <algorithm>
#include <memory>

#include "physics/vectorised/helix.hpp"
#include "tracking/geometry/hit_index.hpp"

namespace unhelix::UNHELIX_ISA {

/// The hits in the slots `slot(lane)`.
template <class Slot>
inline Position fetch(const HitIndex& index, Slot&& slot) {
  const HitIndex::Hit* hits = index.hits.data();
  const auto hit = transpose([&](int lane) { return &hits[slot(lane)].x; });
  return {hit[0], hit[1], hit[2]};
}

inline Position position(const HitIndex& index, const Ints& slots) {
  return fetch(index, [&](int lane) { return slots[lane]; });
}

/// A part of a layer: a range of azimuth, and in (r, z) the wedge between two lines.
struct Window {
  Floats centre, half_width;  ///< The range of azimuth, in turns.
  Floats low_z, low_slope;    ///< It lies above z = low_z + low_slope * r.
  Floats high_z, high_slope;  ///< It lies below z = high_z + high_slope * r.
};

/// The two hits of a window that fit best. Slot 0 is padding, and stands for none.
struct Nearest {
  Ints slot, runner_up;
  Floats chi2, runner_up_chi2;
};

/// The slots of a layer that cover a range of azimuth. They count on from the layer's first slot,
/// `lap` of them for each turn.
struct Sector {
  Ints begin, end;
};

/// The range must begin after azimuth -1, where the count starts.
inline Sector sector(const HitIndex& index, const HitIndex::Range& layer, Floats centre,
                     Floats half_width, int lap) {
  const int bins = 1 << layer.log2_bins;
  const auto slot = [&](Ints bin) {
    return gather(index.bin_begin.data() + layer.first_bin, bin & (bins - 1)) - layer.begin +
           (bin >> layer.log2_bins) * lap;
  };
  const Floats half = half_width + 1e-5f;
  return {slot(to_ints((centre - half + 1) * float(bins))),
          slot(to_ints((centre + half + 1) * float(bins)) + 1)};
}

/// Scans `kChunk` slots at a time, and stops a window once it has given `kMostCaught` hits. The
/// order of a window's hits depends neither on the vector width nor on the other windows.
template <int kWindows, int kChunk, int kMostCaught, int kMostScanned>
class Scanner {
 public:
  static constexpr int kVectors = kWindows / kLanes;

  void begin(const HitIndex& index, int layer) {
    index_ = &index;
    layer_ = index.layers[layer];
    open_ = capped_ = 0;
  }

  /// Lane i becomes window `vector * kLanes + i`.
  void add(int vector, const Window& w, Ints lanes) {
    const int at = vector * kLanes;
    store(low_z_ + at, w.low_z);
    store(low_slope_ + at, w.low_slope);
    store(high_z_ + at, w.high_z);
    store(high_slope_ + at, w.high_slope);
    const auto [begin, end] =
        sector(*index_, layer_, w.centre, at_most(w.half_width, 0.5f), layer_.size);
    Ints slot = layer_.begin + begin - zero_unless(begin >= layer_.size, splat(layer_.size));
    Ints size = end - begin;
    size = size < layer_.size ? size : splat(layer_.size);
    if (const Ints wide = lanes & (size > kMostScanned); bits(wide)) [[unlikely]] {
      capped_ += std::popcount(bits(wide));
      slot += zero_unless(wide, (size - kMostScanned) >> 1);  // keep the middle
      size = wide ? splat(kMostScanned) : size;
    }
    open_ = keep_open(open_, bits(lanes & (size > 0)), at + lane_numbers(), slot, size,
                      splat(kMostCaught));
  }

  /// Fill `slots` and `owners`, and return how many hits the windows hold.
  int run(std::size_t& capped) {
    int runs = 0;
    while (open_ > 0) {
      test_chunks();
      runs = advance(runs);
    }
    capped += capped_;
    caught_ = expand(runs);
    return caught_;
  }

  /// After `run`: rank each window's hits by their chi2, of those below `gate`.
  /// `chi2(windows, slots, count)` gives it for a vector of hits, of which `count` are real.
  template <class Chi2>
  void rank(int vectors, float gate, Chi2&& chi2) {
    // Positive floats order as their bits do, so one integer ranks by chi2 and then by slot.
    const auto key_of = [](float value, std::int32_t slot) {
      return std::uint64_t(std::bit_cast<std::uint32_t>(value)) << 32 | std::uint32_t(slot);
    };
    for (int i = 0; i < caught_; ++i) __builtin_prefetch(&index_->hits[slots[i]]);
    std::fill_n(best_, vectors * kLanes, key_of(gate, 0));
    std::fill_n(second_, vectors * kLanes, key_of(gate, 0));
    store(owners + caught_, splat(owners[0])), store(slots + caught_, Ints{});
    for (int i = 0; i < caught_; i += kLanes) {
      store(chi2_ + i, at_most(chi2(owners + i, slots + i, caught_ - i), 2 * gate));
    }
    for (int i = 0; i < caught_; ++i) {
      const int owner = owners[i];
      const std::uint64_t key = key_of(chi2_[i], slots[i]), leader = best_[owner];
      const std::uint64_t loser = key < leader ? leader : key, second = second_[owner];
      best_[owner] = key ^ leader ^ loser;
      second_[owner] = loser < second ? loser : second;
    }
  }

  /// After `rank`.
  Nearest nearest(int vector) const {
    std::int32_t slot[kLanes], runner_up[kLanes], chi2[kLanes], next_chi2[kLanes];
    for (int i = 0; i < kLanes; ++i) {
      slot[i] = std::int32_t(best_[vector * kLanes + i]);
      chi2[i] = std::int32_t(best_[vector * kLanes + i] >> 32);
      runner_up[i] = std::int32_t(second_[vector * kLanes + i]);
      next_chi2[i] = std::int32_t(second_[vector * kLanes + i] >> 32);
    }
    return {load(slot), load(runner_up), Floats(load(chi2)), Floats(load(next_chi2))};
  }

 private:
  static constexpr int kRoom = kWindows * (kMostCaught + kChunk) + 2 * kLanes;

  int keep_open(int at, Bits keep, Ints owner, Ints slot, Ints left, Ints room) {
    compress(owner_ + at, owner, keep);
    compress(slot_ + at, slot - zero_unless(slot >= layer_.begin + layer_.size, splat(layer_.size)),
             keep);
    compress(left_ + at, left, keep);
    return at + compress(room_ + at, room, keep);
  }

  /// The next chunk of each open window.
  void test_chunks() {
    const float *r = index_->r.data(), *z = index_->z.data();
    for (int j = 0, open = open_; j < open; ++j) {
      const int owner = owner_[j], slot = slot_[j];
      Bits inside = 0;
#pragma GCC unroll 8
      for (int i = 0; i < kChunk; i += kLanes) {
        const Floats rs = load(r + slot + i);
        inside |= between(low_z_[owner] + low_slope_[owner] * rs, load(z + slot + i),
                          high_z_[owner] + high_slope_[owner] * rs)
                  << i;
      }
      inside_[j] = std::int32_t(inside);
    }
  }

  /// Note the chunks that hold hits, and move the windows on. Returns the number noted so far.
  int advance(int runs) {
    int still_open = 0;
    for (int j = 0; j < open_; j += kLanes) {
      const Ints owner = load(owner_ + j), slot = load(slot_ + j), left = load(left_ + j);
      const Ints valid = j + lane_numbers() < open_, to_end = layer_.begin + layer_.size - slot;
      Ints count = left < kChunk ? left : splat(kChunk);
      count = valid ? (count < to_end ? count : to_end) : splat(1);
      const Ints inside = zero_unless(valid, load(inside_ + j) & low_bits(count));
      runs = keep_run(runs, owner, slot, inside);
      const Ints room = load(room_ + j) - popcount(inside), more = valid & (left > count);
      capped_ += std::popcount(bits(more & (room <= 0)));
      still_open =
          keep_open(still_open, bits(more & (room > 0)), owner, slot + count, left - count, room);
    }
    open_ = still_open;
    return runs;
  }

  int keep_run(int at, Ints owner, Ints slot, Ints inside) {
    const Bits keep = bits(inside != 0);
    compress(run_owner_ + at, owner, keep);
    compress(run_slot_ + at, slot, keep);
    return at + compress(run_inside_ + at, inside, keep);
  }

  /// Take the lowest hit off every chunk, until none has any.
  int expand(int runs) {
    int count = 0;
    while (runs > 0) {
      int left = 0;
      for (int j = 0; j < runs; j += kLanes) {
        const Ints owner = load(run_owner_ + j), slot = load(run_slot_ + j);
        const Ints inside = zero_unless(j + lane_numbers() < runs, load(run_inside_ + j)),
                   rest = without_lowest_bit(inside);
        store(owners + count + j, owner);
        store(slots + count + j, slot + bit_number(inside ^ rest));
        left = keep_run(left, owner, slot, rest);
      }
      count += std::exchange(runs, left);
    }
    return count;
  }

  const HitIndex* index_ = nullptr;
  HitIndex::Range layer_;
  int open_ = 0, caught_ = 0, capped_ = 0;
  alignas(64) float low_z_[kWindows], low_slope_[kWindows], high_z_[kWindows],
      high_slope_[kWindows];
  // The windows that have slots left to scan.
  static constexpr int kOpen = kWindows + 16;
  alignas(64) std::int32_t owner_[kOpen], slot_[kOpen], left_[kOpen], room_[kOpen], inside_[kOpen];
  float chi2_[kRoom];
  std::uint64_t best_[kWindows], second_[kWindows];
  std::int32_t run_owner_[kRoom], run_slot_[kRoom], run_inside_[kRoom];

 public:
  std::int32_t slots[kRoom], owners[kRoom];  ///< The hits that were found, and their windows.
};

}  // namespace unhelix::UNHELIX_ISA
