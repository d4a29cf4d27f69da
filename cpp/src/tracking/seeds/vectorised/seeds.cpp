// Seeds: around each middle hit, the inner and outer doublets that agree on its direction.
#include "tracking/seeds/vectorised/agreements.hpp"
#include "tracking/seeds/vectorised/triplets.hpp"
#include "unhelix/interrupt.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

struct Scratch {
  std::vector<std::int32_t> slots, bins;  ///< The task's hits, and the bin of each as a bit.
  Middles middles;
  std::vector<Doublets> outer;  ///< The doublets with each outer partner.
  Doublets inner;               ///< The doublets with the current inner partner.
  Agreements agreements;
  std::int32_t kept[Middles::kMost];  ///< The number of seeds that each middle hit has.
  float least_score[Middles::kMost];  ///< The score that a further seed of it must beat.
  Seed best[tuning::kMaxSeedsPerHit][Middles::kMost];
};

class SeedFinder {
 public:
  SeedFinder(const Search& search, const Task& task, Worker& worker)
      : search_(search),
        index_(search.index),
        task_(task),
        triplets_(*task.triplets),
        surface_(search.geometry.surfaces[triplets_.middle]),
        s_(worker.seed_scratch.as<Scratch>()),
        middles_(s_.middles),
        seeds_(worker.seeds),
        capped_(worker.capped) {}

  void run() {
    seeds_.clear();
    if (s_.outer.size() < triplets_.outer.size()) s_.outer.resize(triplets_.outer.size());
    list_hits();
    for (Bits left = task_.bins; left;) {
      const Bits slab = slab_from(std::countr_zero(left));
      left &= ~slab;
      try_slab(slab);
    }
  }

 private:
  /// A slab: the bins from `first_bin` on that share their bands. A narrow slab has narrow bands,
  /// but must have about a batch of middle hits to pay for them.
  Bits slab_from(int first_bin) const {
    const auto partners_of = [&](int bin) {
      std::uint64_t set = 0;
      for (const auto* partners : {&triplets_.outer, &triplets_.inner}) {
        for (const Partner& partner : *partners) set = set << 1 | partner.needs[bin].any();
      }
      return set;
    };
    const std::uint64_t partners = partners_of(first_bin);
    const float width = float(Surface::kBins * Middles::kMost) / float(task_.end - task_.begin);
    Bits slab = 0;
    for (int bin = first_bin; bin < Surface::kBins && bin - first_bin < width - 0.5f + !slab;
         ++bin) {
      if (bin - first_bin > width / 4 && slab && partners_of(bin) != partners) break;
      slab |= 1u << bin;
    }
    return slab & task_.bins;
  }

  /// Note the task's free hits, and their bins.
  void list_hits() {
    make_room(s_.slots, task_.end - task_.begin), make_room(s_.bins, task_.end - task_.begin);
    const float *vs = surface_.along(index_.r, index_.z).data(), *zs = index_.z.data();
    std::int32_t *slots = s_.slots.data(), *bins = s_.bins.data(), count = 0;
    const Ints wanted = splat(std::int32_t(task_.bins));
    for (std::int32_t slot = task_.begin, end = task_.end; slot < end; slot += kLanes) {
      const Ints bin = Ints((Unsigneds{} + 1) << Unsigneds(bin_on(surface_, load(vs + slot))));
      const Bits keep =
          bits(((bin & wanted) != 0) & (load(zs + slot) < HitIndex::kGone)) & first(end - slot);
      compress(bins + count, bin, keep);
      count += compress(slots + count, slot + lane_numbers(), keep);
    }
    store(bins + count, Ints{});
    hits_ = count;
  }

  void try_slab(Bits slab) {
    Middles& m = middles_;
    const std::int32_t *slots = s_.slots.data(), *bins = s_.bins.data();
    int count = 0;
    for (int i = 0, hits = hits_; i < hits; i += kLanes) {
      const Bits keep = bits((load(bins + i) & std::int32_t(slab)) != 0);
      count += compress(m.slot + count, load(slots + i), keep);
      if (count >= Middles::kMost) {
        try_middles(Middles::kMost, slab);
        store(m.slot, load(m.slot + Middles::kMost));
        count -= Middles::kMost;
      }
    }
    if (count == 0) return;
    std::fill_n(m.slot + count, kBlock, m.slot[count - 1]);
    try_middles(count, slab);
  }

  void gather_middles(int count, Bits slab) {
    float x0 = 0, x0_before = 0;
    for_each_bit(slab, [&](int bin) {
      x0 = std::max(x0, surface_.x0[bin]);
      x0_before = std::max(x0_before, surface_.x0_before[bin]);
    });
    const float bend = 0.5f * search_.iteration.max_curvature;
    middles_.count = count;
    for (int i = 0; i < count; i += kLanes) {
      const auto [x, y, z] = fetch(index_, [&](int lane) { return middles_.slot[i + lane]; });
      const Floats r = radius(Position{x, y, z}), t = (z - search_.config.beam_z) / r;
      const Floats scattering =
          search_.iteration.seed_gate * azimuthal_scattering(splat(bend), t, search_.config.field);
      const Floats strayed = scattering * r * r * (x0_before + uneven_field_x0(search_, r, z));
      store(middles_.x + i, x - search_.config.beam_x),
          store(middles_.y + i, y - search_.config.beam_y);
      store(middles_.r + i, r), store(middles_.z + i, z), store(middles_.turns + i, turns(x, y));
      store(middles_.lean + i,
            min(sqrt(square(search_.iteration.max_d0) + strayed), kMaxLeanShare * r));
      store(middles_.kink + i,
            scattering * (x0 / (bend * bend)) * surface_.along(obliquity(surface_, t), splat(1.f)));
      store(s_.kept + i, Ints{});
      store(s_.least_score + i, splat(search_.iteration.drop_score));
    }
  }

  void try_middles(int count, Bits slab) {
    check_interrupt();
    gather_middles(count, slab);
    const float most = 0.5f * search_.iteration.max_curvature * (1 + tuning::kCurvatureSlack);
    const float least = 0.5f * search_.iteration.min_curvature * (1 - tuning::kCurvatureSlack);
    if (least > 0) {
      try_bends({-most, -least}, slab);
      try_bends({least, most}, slab);
    } else {
      try_bends({-most, most}, slab);
    }
    for (int i = 0; i < count; i += kLanes) {
      for_each_bit(bits(load(s_.kept + i) > 0), [&](int lane) {
        for (int rank = 0; rank < s_.kept[i + lane]; ++rank)
          seeds_.push_back(s_.best[rank][i + lane]);
      });
    }
  }

  /// Returns whether the band holds any partners.
  bool collect(const Partner& partner, bool outward, Bends bends, Bits slab, Band& band) {
    DoubletSearch wanted{triplets_.middle, partner.layer, outward,     HitIndex::kGone,
                         -HitIndex::kGone, bends,         partner.slid};
    for_each_bit(slab, [&](int bin) {
      if (!partner.needs[bin].any()) return;
      wanted.low_z0 = std::min(wanted.low_z0, partner.needs[bin].low_z0);
      wanted.high_z0 = std::max(wanted.high_z0, partner.needs[bin].high_z0);
    });
    const float beam_z = search_.config.beam_z, max_z0 = search_.iteration.max_z0;
    wanted.low_z0 = std::max(wanted.low_z0, beam_z - max_z0);
    wanted.high_z0 = std::min(wanted.high_z0, beam_z + max_z0);
    if (wanted.low_z0 > wanted.high_z0 || index_.layers[partner.layer].size == 0) return false;
    band.collect(search_, middles_, wanted, capped_);
    return band.scanned > 0;
  }

  void try_bends(Bends bends, Bits slab) {
    int pairs = 0;
    for (std::size_t o = 0; o < triplets_.outer.size(); ++o) {
      Doublets& outer = s_.outer[o];
      outer.count = 0;
      if (!collect(triplets_.outer[o], true, bends, slab, outer.band)) continue;
      outer.slid_on =
          triplets_.outer[o].slid ? &search_.geometry.surfaces[triplets_.outer[o].layer] : nullptr;
      outer.list(middles_);
      outer.find_directions(search_, middles_);
      pairs += outer.count;
    }
    if (pairs == 0) return;
    for (const Partner& inner : triplets_.inner) {
      if (!collect(inner, false, bends, slab, s_.inner.band)) continue;
      s_.inner.list(middles_);
      for (std::size_t o = 0; o < triplets_.outer.size(); ++o) {
        if (s_.outer[o].count > 0)
          match_doublets(s_.outer[o], bends, inner.layer, triplets_.outer[o].layer);
      }
    }
  }

  [[gnu::noinline]] void match_doublets(const Doublets& outer, Bends bends, int inner_layer,
                                        int outer_layer) {
    InnerBoxes(search_, middles_, {inner_layer, triplets_.middle, outer_layer}, outer.band, bends)
        .find(s_.inner);
    for (int m = 0, last = middles_.count - 1; m <= last; ++m) {
      s_.agreements.compare(m, s_.inner, outer, capped_);
      if (s_.agreements.size() >= (m == last ? 1 : Agreements::kBatch)) {
        judge(outer, inner_layer, outer_layer);
      }
    }
  }

  [[gnu::noinline]] void judge(const Doublets& outer, int inner_layer, int outer_layer) {
    const TripletJudge judge_of(search_, inner_layer, triplets_.middle, outer_layer);
    for (int i = 0, count = s_.agreements.list(); i < count; i += kLanes) {
      std::int32_t owner[kLanes], inner_slot[kLanes], outer_slot[kLanes];
      float least_score[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        const int pair = s_.agreements.inner_doublets[i + lane];
        owner[lane] = s_.inner.owner[pair], inner_slot[lane] = s_.inner.slot[pair];
        outer_slot[lane] = outer.slot[s_.agreements.outer_doublets[i + lane]];
        least_score[lane] = s_.least_score[owner[lane]];
      }
      const auto at = [&](auto slot) { return fetch(index_, slot); };
      const Position first_hit = at([&](int lane) { return inner_slot[lane]; }),
                     middle = at([&](int lane) { return middles_.slot[owner[lane]]; });
      Position last_hit = at([&](int lane) { return outer_slot[lane]; });
      Floats slide{};
      if (outer.slid_on) {
        slide = slide_of(last_hit, middle, first_hit, *outer.slid_on);
        last_hit = slid(last_hit, -slide, *outer.slid_on);
      }
      const Triplets t = judge_of(first_hit, middle, last_hit);
      const Ints good = t.possible & (t.score > load(least_score));
      for_each_bit(bits(good) & first(count - i), [&](int lane) {
        keep(owner[lane], {inner_slot[lane], middles_.slot[owner[lane]], outer_slot[lane],
                           inner_layer, outer_layer, t.score[lane], t.on_beam[lane],
                           2 * t.bend[lane], 4 * t.bend_variance[lane], slide[lane]});
      });
    }
  }

  /// Each middle hit keeps its best few seeds.
  void keep(int owner, const Seed& seed) {
    const std::span ranks(s_.best, search_.iteration.seeds_per_hit);
    const auto worst = [&]() -> Seed& {
      const auto score = [&](const auto& rank) { return rank[owner].score; };
      return (*std::ranges::min_element(ranks, {}, score))[owner];
    };
    if (s_.kept[owner] < std::ssize(ranks)) [[likely]] {
      ranks[s_.kept[owner]++][owner] = seed;
    } else if (Seed& least = worst(); seed.score > least.score) {
      least = seed;
      s_.least_score[owner] = worst().score;
    }
  }

  const Search& search_;
  const HitIndex& index_;
  const Task& task_;
  const LayerTriplets& triplets_;
  const Surface& surface_;
  Scratch& s_;
  Middles& middles_;
  std::vector<Seed>& seeds_;
  std::size_t& capped_;
  int hits_ = 0;
};

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {

template <>
void find_seeds<UNHELIX_ISA::kIsa>(const Search& search, const Task& task, Worker& worker) {
  UNHELIX_ISA::SeedFinder(search, task, worker).run();
}

}  // namespace unhelix
