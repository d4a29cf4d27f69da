// The inner and outer doublets of each middle hit that agree on the direction there.
#pragma once

#include "tracking/seeds/vectorised/doublets.hpp"

namespace unhelix::UNHELIX_ISA {

/// `compare` the doublets of some middle hits, then `list` those that agreed.
class Agreements {
 public:
  /// From this many on, listing them is worth its while.
  static constexpr int kBatch = 1024;

  /// Each inner doublet of middle hit `m` with all its outer doublets. Past the cap, none of them
  /// would be worth growing.
  void compare(int m, const Doublets& inner, const Doublets& outer, std::size_t& capped) {
    const int begin = inner.ends[m], end = inner.ends[m + 1], last = outer.ends[m + 1];
    const std::int32_t *lows = inner.direction.data(), *widths = inner.width.data(),
                       *directions = outer.direction.data();
    int count = count_;
    for (int o = outer.ends[m]; o < last; o += kRun) {
      if (count - count_ > tuning::kMaxAgreements) [[unlikely]] {
        ++capped;
        return;
      }
      const Ints given = splat(std::int32_t(first(std::min(last - o, kRun))));
      for (int i = begin; i < end; i += kLanes) {
        const Ints doublet = i + lane_numbers();
        const Ints set = zero_unless(
            doublet < end,
            given & both_within<kRun>(directions + o, load(lows + i), load(widths + i)));
        store(runs_ + count, splat(o));
        count += compress(sets_ + count, doublet << kRun | set, bits(set > 0));
      }
    }
    count_ = count;
  }

  int size() const { return count_; }

  /// Move them to `inner_doublets` and `outer_doublets`, and return their number.
  int list() {
    int listed = 0;
    // Take the lowest outer doublet off every set, until none has any.
    while (count_ > 0) {
      int left = 0;
      for (int j = 0, count = count_; j < count; j += kLanes) {
        const Ints sets = load(sets_ + j), runs = load(runs_ + j), rest = without_lowest_bit(sets);
        store(inner_doublets + listed + j, sets >> kRun);
        store(outer_doublets + listed + j, runs + bit_number(sets ^ rest));
        const Bits more = bits((rest & ((1 << kRun) - 1)) > 0) & first(count - j);
        compress(runs_ + left, runs, more);
        left += compress(sets_ + left, rest, more);
      }
      listed += std::exchange(count_, left);
    }
    for (std::int32_t* column : {inner_doublets, outer_doublets})
      store(column + listed, splat(column[0]));
    return listed;
  }

 private:
  static constexpr int kRun = 8;  ///< This many outer doublets are compared at once.
  static constexpr int kRoom = kBatch + tuning::kMaxAgreements + tuning::kMaxPartners + kBlock;
  static_assert(Middles::kMost * tuning::kMaxPartners < 1 << (31 - kRun));

  int count_ = 0;
  std::int32_t runs_[kRoom];  ///< The first outer doublet of each run.
  std::int32_t sets_[kRoom];  ///< An inner doublet, above a bit for each that agrees.

 public:
  std::int32_t inner_doublets[kRun * kRoom], outer_doublets[kRun * kRoom];
};

}  // namespace unhelix::UNHELIX_ISA
