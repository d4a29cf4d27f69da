// The hits that lie nearest to vectors of helices on a layer.
#pragma once

#include "tracking/following/vectorised/branches.hpp"
#include "tracking/following/vectorised/strip_pairs.hpp"

namespace unhelix::UNHELIX_ISA {

/// Looks up the hits where up to 256 tracks cross a layer.
using HitScanner = Scanner<256, 16, tuning::kMaxCaught, tuning::kMaxWindowHits>;

/// The errors of the hits in some slots of a layer.
[[gnu::always_inline]] inline HitErrors errors_of(const HitIndex& index, const Surface& s,
                                                  Ints slots) {
  if (!s.own_errors) return layer_errors(s);
  const Ints points = gather(&index.hits[0].point, places<HitIndex::Hit>(slots));
  return own_errors(index.points, points, splat(s.stated_u), splat(s.stated_v),
                    splat(s.extra_variance));
}

/// Put a hit and another one that the track may have left on the layer in their order along it.
/// `other` counts only if it `fits` and lies on another sensor. `forward` is as in `depth_between`.
inline Link with_overlap(const HitIndex& index, const Surface& s, const Incidence& in, Ints own,
                         Ints other, Floats slide, Ints forward, auto&& fits) {
  Link link{own, Ints{}, slide, Floats{}, Ints{}, 0};
  if (!bits(other > 0)) return link;
  const Position second = position(index, other);
  const Floats further = depth_between(s, position(index, own), second, in.inverse_r, forward);
  const Ints overlapping = (other > 0) & fits(s.stereo ? slid(second, -slide, s) : second) &
                           (abs(further) > (s.crossed_strips ? 0 : tuning::kSensorSpacingMm));
  link.slot = (overlapping & (further < 0)) ? other : own;
  link.overlap = zero_unless(overlapping, further < 0 ? own : other);
  return link;
}

/// The two nearest hits of each lane. Slot 0 stands for none, and scores far below a hole.
struct Match {
  Ints slot, runner_up;
  Floats score, runner_up_score;
  Floats slide;  ///< How far both are taken to have slid, in mm.

  Match swapped() const { return {runner_up, slot, runner_up_score, score, slide}; }
};

/// 1 if the runner-up fits as well as the nearest hit, and a little if chance hardly put it there.
inline Floats close_call(const Match& hit) {
  constexpr float kLittle = 0.1f;
  const Floats lead = (hit.score - hit.runner_up_score) * (0.5f / tuning::kRivalScoreGap);
  return max(at_most(1 - lead, 1),
             zero_unless(hit.runner_up_score > tuning::kLeastRivalScore, splat(kLittle)));
}

/// `begin` on a layer, `ask` for each query, `answer` them all, then read each one's `match`.
class Lookup {
 public:
  void attach(const Search& search, std::size_t& capped) {
    search_ = &search;
    capped_ = &capped;
  }

  void begin(int layer) {
    surface_ = &search_->geometry.surfaces[layer];
    scanner_.begin(search_->index, layer);
  }

  void ask(int query, const Helix& h, const Target& at, const Incidence& in, Ints lanes,
           float gate) {
    Row* rows = rows_ + query * kLanes;
    const auto keep = [&](int part, std::array<Floats, 4> columns) {
      store_transposed(columns, [&](int lane) { return rows[lane][part]; });
    };
    keep(0, {h.x, h.y, h.z, h.k});
    keep(1, {h.cos_phi, h.sin_phi, h.t, in.factors.first});
    keep(2, {in.factors.second, at.spread.uu, at.spread.uv, at.spread.vv});
    queries_[query] = {at.spread, at.crowd};
    scanner_.add(query, window_around(*surface_, h, at, in, gate), lanes);
  }

  void answer(int queries, float gate) {
    const Surface& s = *surface_;
    scanner_.run(*capped_);
    if (s.crossed_strips) pairs_.begin(queries * kLanes);
    scanner_.rank(queries, gate,
                  [&](const std::int32_t* owners, const std::int32_t* slots, int n)
                      __attribute__((always_inline)) {
                        const auto columns = [&](int part) {
                          return transpose([&](int lane) { return rows_[owners[lane]][part]; });
                        };
                        const auto [x, y, z, k] = columns(0);
                        const auto [cos_phi, sin_phi, t, first] = columns(1);
                        const auto [second, uu, uv, vv] = columns(2);
                        const Position hit =
                            fetch(search_->index, [&](int lane) { return slots[lane]; });
                        const Offset off =
                            offset_on(s, {x, y, z, cos_phi, sin_phi, k, t}, {first, second}, hit);
                        const HitErrors errors = errors_of(search_->index, s, load(slots));
                        const Floats chi2 = chi2_of(off, {uu, uv, vv}, errors);
                        if (s.crossed_strips) {
                          pair_up(owners, slots, bits(chi2 < gate) & UNHELIX_ISA::first(n), hit,
                                  off, {uu, uv, vv}, errors, gate);
                        }
                        return chi2;
                      });
  }

  /// `score(chance, chi2)` tells what a hit is worth.
  template <class Score>
  Match match(int query, Floats slide, Score&& score) const {
    const Nearest hit = scanner_.nearest(query);
    const Query& q = queries_[query];
    const auto worth = [&](Ints slots, Floats chi2) {
      const Spread both = errors_of(search_->index, *surface_, slots).with(q.spread);
      return slots > 0 ? score(square(q.crowd) * determinant(both), chi2) : splat(kNoHitScore);
    };
    Match found{hit.slot, hit.runner_up, worth(hit.slot, hit.chi2),
                worth(hit.runner_up, hit.runner_up_chi2), slide};
    if (!surface_->crossed_strips) return found;
    std::int32_t firsts[kLanes], seconds[kLanes];
    float chi2[kLanes], area2[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const StripPairs::Pair& best = pairs_.best(query * kLanes + lane);
      firsts[lane] = best.first, seconds[lane] = best.second;
      chi2[lane] = best.chi2, area2[lane] = best.determinant;
    }
    // There are half as many points as strips.
    const Match pair{load(firsts), load(seconds),
                     score(square(0.5f * q.crowd) * load(area2), load(chi2)), splat(kNoHitScore),
                     slide};
    assign_where((pair.slot > 0) & (pair.score > found.score), found, pair);
    return found;
  }

 private:
  static constexpr float kNoHitScore = -100;
  /// What ranking needs of one lane of a query, laid out so that a few loads fetch it.
  using Row = float[3][4];

  struct Query {
    Spread spread;  ///< As in `Target`.
    Floats crowd;   ///< As in `Target`.
  };

  [[gnu::noinline]] void pair_up(const std::int32_t* owners, const std::int32_t* slots, Bits lanes,
                                 const Position& hit, Offset off, const Spread& track,
                                 const HitErrors& errors, float gate) {
    errors.turn(off.u, off.v);
    const Floats depth = surface_->across(radius(hit), hit.z);
    // Strips that are more nearly parallel than this measure the same thing.
    const Floats least_sine = tuning::kSigmas * sqrt(errors.variance_u / errors.variance_v);
    for_each_bit(lanes, [&](int i) {
      pairs_.add(
          owners[i],
          {slots[i], off.u[i], errors.variance_u[i], errors.cosine[i], errors.sine[i], depth[i]},
          {track.uu[i], track.uv[i], track.vv[i]}, least_sine[i], gate);
    });
  }

  const Search* search_ = nullptr;
  const Surface* surface_ = nullptr;
  std::size_t* capped_ = nullptr;
  HitScanner scanner_;
  StripPairs pairs_;
  Query queries_[HitScanner::kVectors];
  alignas(16) Row rows_[HitScanner::kVectors * kLanes];
};

}  // namespace unhelix::UNHELIX_ISA
