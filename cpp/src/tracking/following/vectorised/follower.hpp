// Following branches across the layers: each takes its nearest hit, and splits where that is in
// doubt.
#pragma once

#include "tracking/following/vectorised/lookup.hpp"
#include "tracking/following/vectorised/merge.hpp"
#include "tracking/following/vectorised/propagator.hpp"
#include "tracking/geometry/vectorised/slide.hpp"

namespace unhelix::UNHELIX_ISA {

/// This many vectors of branches cross a layer together. On a stereo layer each may ask twice.
inline constexpr int kBranchBatch = HitScanner::kVectors / 2;

/// Branches where they meet the next layer, before they have looked at its hits.
struct Arrival {
  Estimate estimate;  ///< The helix and its covariance on the middle of the layer.
  Incidence in;       ///< How it meets the layer.
  Floats arc;         ///< The length of the step there, in mm.
  Floats crowd;       ///< As in `Target`.
  Ints going;         ///< The branch gets there.
  Ints inside;        ///< It passes well within the layer, where a hit could be told from chance.
  Ints expected;      ///< The layer is live there too, so that a hole counts against it.
};

/// What the stages of following share, and keep between calls.
struct FollowingMemory {
  Lookup lookup;
  Merger merger;
  Arrival arrivals[kBranchBatch];
  std::vector<Branches> branches;      ///< All that are being followed.
  std::vector<Branches> alternatives;  ///< Those that took the second nearest hit on this layer.
  std::vector<Branches> kinked;        ///< Those that assume a kink before this layer.
  std::vector<InwardLeg> legs;         ///< What the way in found, for each that went on outward.
  Trail trail;                         ///< The hits that they have taken.
  std::int32_t rank[256];              ///< Each layer's place in `LayerTriplets::crossed`.
};

/// One leg: inward from a seed, or outward.
class Follower : public Propagator {
 public:
  Follower(const Search& search, FollowingMemory& memory, bool outward)
      : Propagator(search, outward), m_(memory) {}

  /// The score if the track ends here, or began here.
  Floats ending(const Branches& b) const { return b.score + at_least(b.pending, end_score()); }

  /// Cross the layers, which are given inside out.
  void follow(std::span<const int> layers) {
    for (std::size_t i = 0; i < layers.size(); ++i) {
      const int layer = layers[outward_ ? i : layers.size() - 1 - i];
      pack(m_.branches);
      if (m_.branches.empty()) return;
      m_.alternatives.clear(), m_.kinked.clear();
      cross_all<false>(m_.branches, layer);
      pack(m_.kinked);
      cross_all<true>(m_.kinked, layer);
      m_.branches.insert(m_.branches.end(), m_.kinked.begin(), m_.kinked.end());
      m_.branches.insert(m_.branches.end(), m_.alternatives.begin(), m_.alternatives.end());
      m_.merger.merge(m_.branches, m_.rank[layer]);
    }
  }

 private:
  float end_score() const {
    return outward_ ? tuning::kStopScore : search_.iteration.late_start_score;
  }

  bool arrive(const Branches& b, int layer, Arrival& a) const {
    const Surface& s = geometry_.surfaces[layer];
    const int rank = m_.rank[layer];
    Ints going =
        b.alive & (b.missed < tuning::kMaxMissed) & (outward_ ? b.rank < rank : b.rank > rank);
    if (!bits(going)) return false;
    const Helix& h = b.estimate.helix;
    a.arc = reach_to(h, s, outward_, going);
    if (!bits(going)) return false;
    if (geometry_.field.uniform) {
      a.estimate = b.estimate.after(step_by(h.k, a.arc));
    } else {
      Estimate e = b.estimate;
      e.enter_field(geometry_.field, a.arc);
      a.estimate = e.after(step_by(e.helix.k, reach_to(e.helix, s, outward_, going)));
    }
    a.in = incidence(a.estimate.helix, s, radius_on(s, a.estimate.helix));
    // A disc beyond the beam is not on the way in.
    a.going = outward_ ? going : going & (a.in.outward < 0);
    return true;
  }

  template <bool kKinked>
  void cross_all(std::span<Branches> all, int layer) {
    while (!all.empty()) {
      const std::size_t count = std::min<std::size_t>(kBranchBatch, all.size());
      cross<kKinked>(all.first(count), layer);
      all = all.subspan(count);
    }
  }

  /// The shares of a full slide by which a layer's points may have slid, depending on how they
  /// were made.
  std::span<const float> slides(const Surface& s) const {
    static constexpr float kShares[] = {0, 1};
    const std::span<const float> both = kShares;
    if (s.stereo_shift == 0 || search_.sliding == Sliding::no) return both.first(1);
    return search_.sliding == Sliding::yes ? both.last(1) : both;
  }

  /// Look for the hits where they would be if they had slid.
  void ask_slid(int query, const Surface& s, const Arrival& a, Target at, Ints lanes, float gate) {
    Helix h = a.estimate.helix;
    Incidence in = a.in;
    const Floats slide = slide_on(s, in);
    const Position there = slid({h.x, h.y, h.z}, slide, s);
    h.x = there.x, h.y = there.y, h.z = there.z, in.r = radius(there);
    at.azimuth = turns(h.x, h.y);
    at.spread.uu += square(lean_spread(s) * slide), at.spread.vv += square(kSlideSpread * slide);
    m_.lookup.ask(query, h, at, in, lanes, gate);
  }

  /// Cross a layer, and take the nearest hit there or count a hole. Branches that have just kinked
  /// must find a hit.
  template <bool kKinked>
  void cross(std::span<Branches> batch, int layer) {
    const Surface& s = geometry_.surfaces[layer];
    const Density& density = search_.index.density[layer];
    const auto shares = slides(s);
    const int places = int(shares.size());
    const float gate = kKinked ? tuning::kKinkGate : tuning::kGate;
    Branches* arrived[kBranchBatch];
    int count = 0;
    m_.lookup.begin(layer);
    for (Branches& b : batch) {
      Arrival& a = m_.arrivals[count];
      const bool arrives = arrive(b, layer, a);
      if (kKinked) b.alive = Ints{};
      if (!arrives) continue;
      const Helix& h = a.estimate.helix;
      const Target at(density, s, h, a.in, a.estimate.spread(a.in));
      const Coverage covered = coverage(s, at, a.in);
      a.going &= covered.near;
      if (!bits(a.going)) continue;
      const Ints exists = a.going & exists_at(density, at.sector);
      // Where a chance hit is as likely as the track's own, there is nothing to learn.
      const Spread best = s.crossed_strips ? at.spread : layer_errors(s).with(at.spread);
      const Ints telling = exists & (square(at.crowd) * determinant(best) <
                                     (kKinked ? tuning::kMaxKinkChance : tuning::kMaxChance));
      a.inside = telling & covered.inside;
      if (!bits(telling) || density.live == 0) {
        count_where(a.inside, b.gaps);
        pass_through(b, a, s);
        continue;
      }
      a.expected = a.inside & is_live(density, s, a.in.v, at.sector);
      a.crowd = at.crowd;
      for (int place = 0; place < places; ++place) {
        if (shares[place] == 0) {
          m_.lookup.ask(count * places + place, h, at, a.in, telling, gate);
        } else {
          ask_slid(count * places + place, s, a, at, telling, gate);
        }
      }
      arrived[count++] = &b;
    }
    if (count == 0) return;
    m_.lookup.answer(count * places, gate);
    for (int i = 0; i < count; ++i) {
      Arrival& a = m_.arrivals[i];
      const auto match = [&](int place) {
        return m_.lookup.match(
            i * places + place, shares[place] * slide_on(s, a.in), [](Floats chance, Floats chi2) {
              return kKinked ? kink_score(chance, chi2) : hit_score(chance, chi2);
            });
      };
      Match hit = match(0);
      if (places == 2) {
        const Match other = match(1);
        assign_where(other.score > hit.score, hit, other);
      }
      if constexpr (kKinked) {
        resume(*arrived[i], a, hit, layer);
      } else {
        proceed(*arrived[i], a, hit, layer);
      }
    }
  }

  /// A hit must explain the layer better than having none would.
  Floats least_hit_score(const Branches& b, const Surface& s, Ints expected) const {
    if (s.stereo) return Floats{};
    const float caution = outward_ ? tuning::kCautionScore : search_.iteration.inward_caution;
    return at_least(b.pending + zero_unless(expected, splat(search_.hole_score)), end_score()) -
           b.pending + zero_unless(expected, splat(caution));
  }

  void proceed(Branches& b, Arrival& a, const Match& hit, int layer) {
    const Surface& s = geometry_.surfaces[layer];
    const Ints taken = hit.score > least_hit_score(b, s, a.expected);
    // After a kink only a point tells the new direction. A displaced track simply starts.
    if (!s.stereo && !s.long_strips() && (outward_ || search_.iteration.from_beam)) {
      suspect_kink(b, a, hit, s);
    }
    const Ints close = (hit.runner_up_score > hit.score - tuning::kRivalScoreGap) &
                       (min(hit.runner_up_score, b.score) > tuning::kLeastRivalScore) &
                       (b.close_calls < tuning::kMaxCloseCalls);
    if (!bits(close)) {
      absorb(b, a, hit, taken, layer);
      return;
    }
    Branches other = b;
    Arrival same = a;
    other.alive = same.going = close & ~absorb(b, a, hit, taken, layer);
    if (!bits(other.alive)) return;
    absorb(other, same, hit.swapped(), other.alive, layer);
    m_.alternatives.push_back(other);
  }

  /// A good track that finds no good hit may have been turned by a nucleus, or have radiated.
  void suspect_kink(const Branches& b, const Arrival& a, const Match& hit, const Surface& s) {
    const Ints suspect = a.inside & (b.missed == 0) & (hit.score < 0) &
                         (b.score > tuning::kLeastKinkingScore) & (b.kinks < tuning::kMaxKinks);
    if (!bits(suspect)) return;
    // Until its next hits, it may fall behind the branch that stopped by what a kink costs.
    const auto split = [&](Ints lanes) -> Estimate& {
      Branches& kinked = m_.kinked.emplace_back(b);
      kinked.alive = lanes;
      kinked.floor = b.score + end_score() + tuning::kKinkScore;
      count_where(lanes, kinked.kinks);
      return kinked.estimate;
    };
    Estimate& turned = split(suspect);
    const Particle particle = particle_of(turned);
    turned.scatter(particle, particle.kick(tuning::kKinkGeV));
    if (!outward_) return;
    // Few tracks are electrons, so look for a hard photon's loss only where chance offers little.
    const float jump = tuning::kRadiationJump * search_.iteration.max_curvature;
    const Floats area =
        0.5f * jump * square(a.arc) * rough_sqrt(a.estimate.spread(a.in).vv + square(s.sigma_v));
    const Ints radiating = suspect & (area * a.crowd < tuning::kMaxRadiationChance);
    if (bits(radiating)) split(radiating).c.kk += square(jump);
  }

  /// Go on from both of the nearest hits after a kink.
  void resume(Branches& b, Arrival& a, const Match& hit, int layer) {
    const auto go_on = [&](Branches& branch, Arrival& at, const Match& match) {
      branch.alive = at.going &= branch.score + match.score > branch.floor;
      const Residual r = unravel(at.estimate.helix, position(search_.index, match.slot));
      const Floats before = at.estimate.helix.k;
      absorb(branch, at, match, branch.alive, layer);
      Covariance& c = branch.estimate.c;
      c.kk += square(branch.estimate.helix.k - before);
      // The further along the step the kink was, the sharper.
      const Floats doubt = zero_unless(branch.alive, tuning::kKinkPlaceDoubt / at_least(at.arc, 1));
      c.pp += square(doubt * r.radial);
      c.tt += square(doubt * r.axial);
    };
    Arrival same = a;
    go_on(m_.alternatives.emplace_back(b), same, hit.swapped());
    go_on(b, a, hit);
  }

  /// Update the estimate by the nearest hit, and say which hits the track left on the layer.
  Link filter(Branches& b, Arrival& a, const Match& hit, Ints taken, const Surface& s) const {
    const HitIndex& index = search_.index;
    Estimate& e = a.estimate;
    const auto errors = [&](Ints slots) {
      return errors_of(index, s, slots).after_slide(s, hit.slide);
    };
    const auto update = [&](Ints slots, Ints lanes) {
      const Position at = position(index, slots);
      const Offset off =
          offset_on(s, e.helix, a.in.factors, s.stereo ? slid(at, -hit.slide, s) : at);
      return e.update(off, a.in, errors(slots), lanes);
    };
    b.chi2 += update(hit.slot, taken);
    const Link link = with_overlap(
        index, s, a.in, hit.slot, zero_unless(taken, hit.runner_up), hit.slide,
        (e.helix.t > 0) == everywhere(outward_), [&](const Position& other) {
          const Offset off = offset_on(s, e.helix, a.in.factors, other);
          return chi2_of(off, e.spread(a.in, off.ahead), errors(hit.runner_up)) < tuning::kGate;
        });
    // A crossed strip measures something new. An overlapping sensor only repeats the first.
    if (s.crossed_strips) update(hit.runner_up, link.overlap > 0);
    return link;
  }

  void pass_through(Branches& b, const Arrival& a, const Surface& s) const {
    assign_where(a.going, b.estimate, a.estimate);
    traverse(b.estimate, s, a.in, a.going);
  }

  /// Returns the lanes that took the runner-up too, from an overlapping sensor.
  Ints absorb(Branches& b, Arrival& a, const Match& hit, Ints taken, int layer) {
    const Surface& s = geometry_.surfaces[layer];
    Ints overlapping{};
    if (bits(taken)) {
      const Link link = filter(b, a, hit, taken, s);
      m_.trail.record(b.trail, taken, layer, link, hit.score);
      take_way(b, taken, link.slot);
      overlapping = link.overlap > 0;
      b.rank = taken ? splat(m_.rank[layer]) : b.rank;
      count_where(taken, b.layers);
      b.close_calls += zero_unless(taken & ~overlapping, close_call(hit));
    }
    pass_through(b, a, s);

    // A stereo point needs two strips, and is missing so often that a hole there says nothing.
    const Ints hole = a.going & a.inside & ~taken, telling = s.stereo ? Ints{} : hole & a.expected;
    b.score += zero_unless(taken, hit.score + b.pending);
    b.pending = zero_unless(~taken, b.pending + zero_unless(telling, splat(search_.hole_score)));
    b.holes += zero_unless(taken, b.gaps);
    count_where(hole, b.gaps);
    count_where(telling, b.missed);
    b.gaps = zero_unless(~taken, b.gaps);
    b.missed = zero_unless(~taken, b.missed);
    b.alive &= ending(b) > b.floor;
    // What counts is the curvature at the start, and an electron's grows.
    if (!outward_) b.alive &= stiff_enough(b.estimate);
    return overlapping;
  }

  FollowingMemory& m_;
};

}  // namespace unhelix::UNHELIX_ISA
