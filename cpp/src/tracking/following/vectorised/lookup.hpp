// The hits that lie nearest to bundles of helices on a layer.
#pragma once

#include "tracking/following/vectorised/branches.hpp"
#include "tracking/following/vectorised/window.hpp"

namespace unhelix::UNHELIX_ISA {

/// Put a hit and the other one that the track left on the layer in their order along the track.
/// `other` counts only if it fits the estimate, which has seen `own`, and lies on another sensor.
inline Link with_overlap(const HitIndex& index, const Surface& s, const Estimate& e,
                         const Incidence& in, Ints own, Ints other, Floats slide, bool outward) {
  Link link{own, Ints{}, slide, Floats{}, Ints{}, 0};
  if (!bits(other > 0)) return link;
  const Position first = position(index, own), second = position(index, other);
  const Residual r = unravel(e.helix, s.stereo ? slid(second, -slide, s) : second);
  const Floats radial = e.c.vv + square(r.ahead) * e.c.pp + in.radial_variance;
  const Floats axial = e.c.zz + square(r.ahead) * e.c.tt + in.axial_variance;
  const Floats chi2 = square(r.radial) / radial + square(r.axial) / axial;
  const Floats rise = second.z - first.z;
  const Floats further =
      s.disc ? ((e.helix.t > 0) == everywhere(outward) ? rise : -rise)
             : 0.5f * in.inverse_r *
                   (square(second.x) + square(second.y) - square(first.x) - square(first.y));
  const Ints overlapping =
      (other > 0) & (chi2 < tuning::kGate) & (abs(further) > tuning::kSensorSpacingMm);
  link.slot = (overlapping & (further < 0)) ? other : own;
  link.overlap = zero_unless(overlapping, further < 0 ? own : other);
  return link;
}

/// A search for the hits near a bundle.
struct Query {
  Helix helix;
  Floats radial_weight, axial_weight;
  Floats chance;
};

struct Match {
  Ints slot, runner_up;
  Floats score, runner_up_score;  ///< far below a hole's if there is no hit
  Floats slide;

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

  void begin(int layer) { scanner_.begin(search_->index, layer); }

  /// The variances are those of the helix alone.
  static Target target(const Helix& h, const Incidence& in, Floats radial, Floats axial) {
    return {in.r,
            turns(h.x, h.y),
            h.z,
            h.t / nonzero(in.outward, 0.15f),
            radial + in.radial_variance,
            axial + in.axial_variance};
  }

  void ask(int query, const Surface& s, int layer, const Helix& h, const Target& at,
           const Incidence& in, Ints lanes, float gate) {
    queries_[query] = {h, 1 / at.radial_variance, 1 / at.axial_variance,
                       chance(search_->index, layer, s, at, in)};
    scanner_.add(query, window_around(s, at, in, gate), lanes);
  }

  void answer(int queries, float gate) {
    scanner_.run(*capped_);
    scanner_.rank(queries, gate, [&](int owner, std::int32_t slot) {
      const Query& q = queries_[owner / kLanes];
      const int i = owner % kLanes;
      const auto r = unravel(lane_of(q.helix, i), search_->index.hits[slot]);
      return square(r.radial) * q.radial_weight[i] + square(r.axial) * q.axial_weight[i];
    });
  }

  /// `score(chance, chi2)` tells what a hit is worth.
  template <class Score>
  Match match(int query, Floats slide, Score&& score) const {
    const Nearest hit = scanner_.nearest(query);
    const Floats chance = queries_[query].chance, none = splat(-100.f);
    return {hit.slot, hit.runner_up, hit.slot > 0 ? score(chance, hit.chi2) : none,
            hit.runner_up > 0 ? score(chance, hit.runner_up_chi2) : none, slide};
  }

 private:
  const Search* search_ = nullptr;
  std::size_t* capped_ = nullptr;
  HitScanner scanner_;
  Query queries_[HitScanner::kVectors];
};

}  // namespace unhelix::UNHELIX_ISA
