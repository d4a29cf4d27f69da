// Following branches across the layers: each takes its nearest hit, and alternatives where that is
// in doubt.
#pragma once

#include "tracking/following/vectorised/lookup.hpp"
#include "tracking/following/vectorised/merge.hpp"
#include "tracking/following/vectorised/slide.hpp"

namespace unhelix::UNHELIX_ISA {

/// Stereo layers take two queries a bundle.
inline constexpr int kBundleBatch = HitScanner::kVectors / 2;

/// A bundle where it meets the next layer, before it has looked at the hits.
struct Arrival {
  Estimate estimate;
  Incidence in;
  Floats arc;     ///< of the step there
  Ints going;     ///< it gets there
  Ints expected;  ///< and should leave a hit that can be told from chance
};

/// What the steps of growing share.
struct FollowingMemory {
  Lookup lookup;
  Merger merger;
  Arrival arrivals[kBundleBatch];
  std::vector<Branches> bundles;
  std::vector<Branches> alternatives, kinked;  ///< that came of the current layer
  std::vector<InwardLeg> legs;
  Trail trail;
};

/// One leg: inward from a seed, or outward.
class Follower {
 public:
  Follower(const Search& search, FollowingMemory& growth, bool outward)
      : search_(search), geometry_(search.geometry), g_(growth), outward_(outward) {}

  /// The score if the track ends here, or began here.
  Floats ending(const Branches& b) const { return b.score + at_least(b.pending, end_score()); }

  /// What is known of a track's curvature and slope before its filter starts.
  struct Guess {
    Floats k, k_variance;  ///< in the field there
    Floats t, t_variance;
  };

  /// Start the filter on `from`, which had slid by `slide`, heading for `to`.
  void place(Branches& b, const Position& from, const Position& to, int layer, const Guess& guess,
             Floats slide = Floats{}) const {
    const Surface& s = geometry_.surfaces[layer];
    const Chord chord(from, to);
    Helix h = chord.helix(from, guess.k, false);
    // Long strips hardly tell the slope.
    const Floats blur =
        2 * square(s.sigma_v * chord.inverse) * (s.disc ? square(guess.t) : splat(1.f));
    h.t += (guess.t - h.t) * blur / (blur + guess.t_variance);
    b.estimate = Estimate::on_hit(h, with_slide(incidence(h, s), h, slide, s), guess.k_variance);
    b.estimate.c.tt = min(b.estimate.c.tt + blur, guess.t_variance);
    b.estimate.field = bending_between(geometry_.field, from, to);
  }

  /// Filter a hit that is already known, and return its chi2.
  Floats take(Branches& b, const Position& hit, int layer, Floats slide = Floats{}) const {
    Estimate& e = b.estimate;
    if (!geometry_.field.uniform) e.enter_field(geometry_.field, reach_to(e.helix, hit.x, hit.y));
    e = e.after(step_by(e.helix.k, reach_to(e.helix, hit.x, hit.y)));
    const Surface& s = geometry_.surfaces[layer];
    const Incidence in = incidence(e.helix, s);
    const Floats chi2 = e.update(unravel(e.helix, hit), with_slide(in, e.helix, slide, s));
    traverse(b, s, in, b.alive);
    b.layer = splat(layer);
    return chi2;
  }

  /// Whether the curvature may yet turn out to be one that the iteration looks for.
  Ints stiff_enough(const Branches& b) const {
    const Floats excess = abs(b.estimate.helix.k) - abs(b.estimate.field) * max_curvature();
    return excess * abs(excess) < square(tuning::kSigmas) * b.estimate.c.kk;
  }

  /// Cross the layers, which are given inside out.
  void follow(std::span<const int> layers) {
    for (std::size_t i = 0; i < layers.size(); ++i) {
      const int layer = layers[outward_ ? i : layers.size() - 1 - i];
      pack(g_.bundles);
      if (g_.bundles.empty()) return;
      g_.alternatives.clear(), g_.kinked.clear();
      cross_all<false>(g_.bundles, layer);
      pack(g_.kinked);
      cross_all<true>(g_.kinked, layer);
      g_.bundles.insert(g_.bundles.end(), g_.kinked.begin(), g_.kinked.end());
      g_.bundles.insert(g_.bundles.end(), g_.alternatives.begin(), g_.alternatives.end());
      g_.merger.merge(g_.bundles, layer);
    }
  }

 private:
  float max_curvature() const {
    return search_.iteration.max_curvature * (1 + tuning::kCurvatureSlack);
  }

  float end_score() const {
    if (outward_) return tuning::kStopScore;
    return search_.iteration.late_start_score;
  }

  /// A curvature that is barely measured may be far greater than it reads.
  Particle particle_of(const Estimate& e) const {
    const Floats k2 = square(e.helix.k);
    const Floats likely = max(k2, min(k2 + e.c.kk, square(e.field * max_curvature())));
    const Floats k = sqrt(likely);
    return {geometry_.field.uniform ? k : k / e.field, e.helix.t, search_.config.field};
  }

  /// Scattering and energy loss on a layer, in the lanes of `mask`.
  void traverse(Branches& b, const Surface& s, const Incidence& in, Ints mask) const {
    Estimate& e = b.estimate;
    const Particle particle = particle_of(e);
    const Floats x0 =
        look_up(s.x0, bin_on(s, in.v)) * in.inverse_rate * rough_sqrt(particle.secant2());
    const Floats crossed = zero_unless(mask, at_most(x0, 1));
    e.scatter(particle, crossed * particle.scattering(tuning::kScatterMass));
    // A pion's loss is expected, and a heavier particle's is allowed for.
    const Floats loss = at_most(crossed * Material{}.grams_per_x0 * particle.loss(kPionMass), 0.1f);
    const Floats doubt = at_most(loss * particle.inverse_beta2(tuning::kScatterMass), 2 * 0.1f);
    e.scale_curvature(outward_ ? 1 + loss : 1 - loss);
    e.c.kk += square(e.helix.k) *
              (square(doubt) + zero_unless(mask, splat(square(tuning::kCurvatureNoise))));
  }

  bool arrive(const Branches& b, int layer, Arrival& a) const {
    const Surface& s = geometry_.surfaces[layer];
    Ints going =
        b.alive & (b.missed < tuning::kMaxMissed) & (outward_ ? b.layer < layer : b.layer > layer);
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
    a.in = incidence(a.estimate.helix, s, s.disc ? radius(a.estimate.helix) : splat(s.position));
    // A disc beyond the beam is not on the way in.
    a.going = outward_ ? going : going & (a.in.outward < 0);
    return true;
  }

  template <bool kKinked>
  void cross_all(std::span<Branches> bundles, int layer) {
    while (!bundles.empty()) {
      const std::size_t count = std::min<std::size_t>(kBundleBatch, bundles.size());
      cross<kKinked>(bundles.first(count), layer);
      bundles = bundles.subspan(count);
    }
  }

  /// The places along its strips where a point may be, depending on how it was made.
  std::span<const float> slides(const Surface& s) const {
    static constexpr float kShares[] = {0, 1};
    const std::span<const float> both = kShares;
    if (s.stereo_shift == 0 || search_.sliding == Sliding::no) return both.first(1);
    return search_.sliding == Sliding::yes ? both.last(1) : both;
  }

  /// Cross a layer, and take the nearest hit there or count a hole. Branches that have just kinked
  /// must find one.
  template <bool kKinked>
  void cross(std::span<Branches> bundles, int layer) {
    const Surface& s = geometry_.surfaces[layer];
    const auto shares = slides(s);
    const int places = int(shares.size());
    const float gate = kKinked ? tuning::kKinkGate : tuning::kGate;
    Branches* arrived[kBundleBatch];
    int count = 0;
    g_.lookup.begin(layer);
    for (Branches& b : bundles) {
      Arrival& a = g_.arrivals[count];
      const bool arrives = arrive(b, layer, a);
      if (kKinked) b.alive = Ints{};
      if (!arrives) continue;
      const Covariance& c = a.estimate.c;
      const Target at = Lookup::target(a.estimate.helix, a.in, c.vv, c.zz);
      const Coverage covered = coverage(s, at, a.in);
      a.going &= covered.near;
      if (!bits(a.going)) continue;
      if (!search_.index.present[layer]) {
        // An empty layer may not have been given, so it counts against nobody.
        count_where(a.going & covered.inside, b.gaps);
        assign_where(a.going, b.estimate, a.estimate);
        traverse(b, s, a.in, a.going);
        continue;
      }
      // Where a chance hit is as likely as the track's own, there is nothing to learn.
      const Ints telling = a.going & (chance(search_.index, layer, s, at, a.in) <
                                      (kKinked ? tuning::kMaxKinkChance : tuning::kMaxChance));
      a.expected = telling & covered.inside;
      for (int place = 0; place < places; ++place) {
        if (shares[place] == 0) {
          g_.lookup.ask(count * places + place, s, layer, a.estimate.helix, at, a.in, telling,
                        gate);
          continue;
        }
        Helix h = a.estimate.helix;
        const Floats slide = slide_on(s, a.in);
        const Position there = slid({h.x, h.y, h.z}, slide, s);
        Incidence widened = allow_for_slide(a.in, h, slide, s);
        h.x = there.x, h.y = there.y, h.z = there.z, widened.r = radius(there);
        g_.lookup.ask(count * places + place, s, layer, h, Lookup::target(h, widened, c.vv, c.zz),
                      widened, telling, gate);
      }
      arrived[count++] = &b;
    }
    if (count == 0) return;
    g_.lookup.answer(count * places, gate);
    for (int i = 0; i < count; ++i) {
      Arrival& a = g_.arrivals[i];
      const auto match = [&](int place) {
        return g_.lookup.match(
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
    const Floats least = least_hit_score(b, s, a.expected);
    if (!s.stereo && (outward_ || search_.iteration.from_beam)) suspect_kink(b, a, hit, layer);
    const Ints close = (hit.runner_up_score > hit.score - tuning::kRivalScoreGap) &
                       (hit.runner_up_score > tuning::kLeastRivalScore) &
                       (b.score > tuning::kLeastRivalScore) &
                       (b.close_calls < tuning::kMaxCloseCalls);
    if (!bits(close)) {
      absorb(b, a, hit, hit.score > least, layer);
      return;
    }
    Branches branch = b;
    Arrival same = a;
    const Ints overlapping = absorb(b, a, hit, hit.score > least, layer);
    branch.alive = same.going = close & ~overlapping;
    if (!bits(branch.alive)) return;
    absorb(branch, same, hit.swapped(), branch.alive, layer);
    g_.alternatives.push_back(branch);
  }

  /// A good track that finds no good hit may have been turned by a nucleus, or have radiated.
  void suspect_kink(const Branches& b, const Arrival& a, const Match& hit, int layer) {
    const Ints suspect = a.expected & (b.missed == 0) & (hit.score < 0) &
                         (b.score > tuning::kLeastKinkingScore) & (b.kinks < tuning::kMaxKinks);
    if (!bits(suspect)) return;
    const auto split = [&](Ints lanes) -> Estimate& {
      Branches& kinked = g_.kinked.emplace_back(b);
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
        0.5f * jump * square(a.arc) * rough_sqrt(a.estimate.c.zz + a.in.axial_variance);
    const Floats crowd = crowding(search_.index.density[layer], geometry_.surfaces[layer], a.in.v,
                                  sector_of(turns(a.estimate.helix.x, a.estimate.helix.y))) *
                         a.in.inverse_rate * a.in.inverse_r;
    const Ints radiating = suspect & (area * crowd < tuning::kMaxRadiationChance);
    if (bits(radiating)) split(radiating).c.kk += square(jump);
  }

  /// Go on from both of the nearest hits after a kink.
  void resume(Branches& b, Arrival& a, const Match& hit, int layer) {
    const auto go_on = [&](Branches& branch, Arrival& at, const Match& match) {
      branch.alive = at.going &= branch.score + match.score > branch.floor;
      const Residual r = unravel(at.estimate.helix, position(search_.index, match.slot));
      const Floats before = at.estimate.helix.k;
      absorb(branch, at, match, branch.alive, layer);
      branch.estimate.c.kk += square(branch.estimate.helix.k - before);
      // The further along the step the kink was, the sharper.
      const Floats doubt = zero_unless(branch.alive, tuning::kKinkPlaceDoubt / at_least(at.arc, 1));
      branch.estimate.c.pp += square(doubt * r.radial);
      branch.estimate.c.tt += square(doubt * r.axial);
    };
    Arrival same = a;
    go_on(g_.alternatives.emplace_back(b), same, hit.swapped());
    go_on(b, a, hit);
  }

  /// Returns the lanes that took the runner-up too, from an overlapping sensor.
  Ints absorb(Branches& b, Arrival& a, const Match& hit, Ints taken, int layer) {
    const Surface& s = geometry_.surfaces[layer];
    Estimate& e = a.estimate;
    Ints overlapping{};
    if (bits(taken)) {
      Position at = position(search_.index, hit.slot);
      if (s.stereo) at = slid(at, -hit.slide, s);
      Residual r = unravel(e.helix, at);
      r = {zero_unless(taken, r.radial), zero_unless(taken, r.axial), zero_unless(taken, r.ahead)};
      // A lane without a hit is updated by one that weighs nothing.
      Incidence weighed = with_slide(a.in, e.helix, hit.slide, s);
      weighed.radial_variance = taken ? weighed.radial_variance : splat(1e20f);
      weighed.axial_variance = taken ? weighed.axial_variance : splat(1e20f);
      b.chi2 += e.update(r, weighed);
      const Link link = with_overlap(search_.index, s, e, weighed, hit.slot,
                                     zero_unless(taken, hit.runner_up), hit.slide, outward_);
      g_.trail.record(b.trail, taken, layer, link, hit.score);
      take_way(b, taken, link.slot);
      overlapping = link.overlap > 0;
      b.layer = taken ? splat(layer) : b.layer;
      count_where(taken, b.layers);
      b.close_calls += zero_unless(taken & ~overlapping, close_call(hit));
    }
    assign_where(a.going, b.estimate, e);
    traverse(b, s, a.in, a.going);

    // Stereo points need two strips, and are often missing.
    const Ints hole = a.going & a.expected & ~taken;
    const float hole_score = s.stereo ? 0 : search_.hole_score;
    b.score += zero_unless(taken, hit.score + b.pending);
    b.pending = zero_unless(~taken, b.pending + zero_unless(hole, splat(hole_score)));
    b.holes += zero_unless(taken, b.gaps);
    count_where(hole, b.gaps);
    if (!s.stereo) count_where(hole, b.missed);
    b.gaps = zero_unless(~taken, b.gaps);
    b.missed = zero_unless(~taken, b.missed);
    b.alive &= ending(b) > b.floor;
    // What counts is the curvature at the start, and an electron's grows.
    if (!outward_) b.alive &= stiff_enough(b);
    return overlapping;
  }

  const Search& search_;
  const Geometry& geometry_;
  FollowingMemory& g_;
  const bool outward_;
};

}  // namespace unhelix::UNHELIX_ISA
