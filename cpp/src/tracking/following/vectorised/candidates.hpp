// Turning grown branches into candidates, with the hits on and between their seeds' layers.
#pragma once

#include "tracking/following/trim.hpp"
#include "tracking/following/vectorised/follower.hpp"

namespace unhelix::UNHELIX_ISA {

/// How far the outer hits of the seeds at `at` had slid, on their layer `s`.
inline Floats outer_slides(const Seed& first, Ints at, const Surface& s) {
  return s.stereo ? gather(&first.slide, at) : Floats{};
}

/// And where they were before.
inline Position outer_hits(const HitIndex& index, const Seed& first, Ints at, const Surface& s) {
  const Position hit = position(index, gather(&first.outer, at));
  return s.stereo ? slid(hit, -outer_slides(first, at, s), s) : hit;
}

/// The smallest size that a curvature may well have.
inline Floats least_curvature(const Iteration& iteration, Floats k, Floats variance) {
  return abs(k) - iteration.pt_sigmas * sqrt(variance);
}

class CandidateWriter {
 public:
  CandidateWriter(const Search& search, const LayerTriplets& triplets, FollowingMemory& growth,
                  Worker& found)
      : search_(search),
        index_(search.index),
        geometry_(search.geometry),
        triplets_(triplets),
        g_(growth),
        found_(found) {}

  /// Up to `kBundleBatch` at a time.
  void report(std::span<Branches> bundles) {
    Ints trails[kBundleBatch];
    std::fill_n(trails, kBundleBatch, splat(-1));
    const int first = std::ranges::min(triplets_.inner, {}, &Partner::layer).layer;
    const int last = std::ranges::max(triplets_.outer, {}, &Partner::layer).layer;
    for (const int layer : triplets_.crossed) {
      if (layer < first || layer > last) continue;
      if (layer > triplets_.middle && geometry_.surfaces[layer].stereo && triplets_.slid()) {
        fill_slid(bundles, layer, trails);
      } else {
        fill(bundles, layer, trails);
      }
    }
    for (std::size_t n = 0; n < bundles.size(); ++n) {
      const Branches& b = bundles[n];
      const Floats k = b.estimate.central_curvature(),
                   variance = b.estimate.c.kk / square(b.estimate.field);
      const Floats least = least_curvature(search_.iteration, k, variance);
      for_each_bit(bits(b.alive), [&](int i) {
        const InwardLeg& leg = g_.legs[b.origin[i]];
        auto& hits = found_.hits;
        const auto begin = std::int32_t(hits.size());
        hits.resize(begin + 2 * b.layers[i]);
        TrackHit* out = g_.trail.retrace(leg.trail, false, &hits[begin]);
        out = g_.trail.retrace(trails[n][i], true, out);
        out = g_.trail.retrace(b.trail[i], true, out);
        // A kink that leads back to the beam is borne out by that too.
        const float support = leg.kinks > 0 ? leg.on_beam - tuning::kOffBeamScore : 0;
        const Trimmed kept = trim({&hits[begin], out}, search_.iteration, support);
        hits.resize(begin + kept.hits);
        for (TrackHit& hit : std::span(hits).subspan(begin))
          hit.point = index_.hits[hit.slot].point;
        // The outward leg's curvature is after more loss of energy, so it must be much better
        // known, and not have grown as an electron's does.
        const float growth = std::abs(k[i]) - std::abs(leg.curvature);
        const bool better =
            b.kinks[i] == leg.kinks && 4 * variance[i] < leg.curvature_variance &&
            growth < tuning::kRadiatedSigmas * std::sqrt(leg.curvature_variance + variance[i]);
        found_.candidates.push_back(
            {.score = b.score[i],
             .first_hit = begin,
             .hits = kept.hits,
             .middle_layer = triplets_.middle,
             .layers = kept.layers,
             .holes = b.holes[i],
             .missed_inside = leg.missed,
             .missed_outside = b.missed[i],
             .kinks = b.kinks[i],
             .trimmed = b.layers[i] - kept.layers,
             .seed_score = leg.seed.score,
             .least_hit_score = kept.least,
             .since_kink = b.kinks[i] ? b.score[i] - b.floor[i] + tuning::kKinkScore : 0,
             .weak_hits = kept.weak,
             .close_calls = b.close_calls[i],
             .on_beam = leg.on_beam,
             .curvature = better ? k[i] : leg.curvature,
             .curvature_error = std::sqrt(better ? variance[i] : leg.curvature_variance),
             .least_curvature =
                 better ? std::max(+least[i], leg.least_curvature) : leg.least_curvature,
             .d0 = leg.d0,
             .z0 = leg.z0,
             .z0_error = std::sqrt(leg.z0_variance),
             .phi = leg.phi,
             .cot_theta = leg.cot_theta,
             .chi2 = b.chi2[i]});
      });
    }
  }

 private:
  /// Take a layer among those of the seeds: find the overlaps of their hits, or a hit between them.
  void fill(std::span<Branches> bundles, int layer, Ints* trails) {
    const Surface& s = geometry_.surfaces[layer];
    Ints known[kBundleBatch];
    int arrived[kBundleBatch], count = 0;
    g_.lookup.begin(layer);
    for (int i = 0; i < std::ssize(bundles); ++i) {
      const Ints at = places<InwardLeg>(bundles[i].origin);
      const Seed& first = g_.legs[0].seed;
      const bool inside = layer < triplets_.middle;
      const Ints end = gather(inside ? &first.inner_layer : &first.outer_layer, at);
      Arrival& a = g_.arrivals[count];
      a.going = bundles[i].alive & (inside ? end <= layer : end >= layer);
      if (!bits(a.going)) continue;
      const Ints middle = gather(&first.middle, at),
                 other = gather(inside ? &first.inner : &first.outer, at);
      known[count] = layer == triplets_.middle ? middle : zero_unless(end == layer, other);
      const Position from = position(index_, inside ? other : middle);
      Position to = position(index_, inside ? middle : other);
      for (const Partner& partner : triplets_.outer) {
        if (partner.slid && !inside)
          assign_where(end == partner.layer, to,
                       outer_hits(index_, first, at, geometry_.surfaces[partner.layer]));
      }
      const Floats k =
          gather(&g_.legs[0].curvature, at) * bending_between(geometry_.field, from, to);
      const Chord chord(from, to);
      Helix h = chord.helix(from, k, false);
      Ints reaches = a.going;
      const Floats reach = zero_unless(known[count] == 0, reach_to(h, s, true, reaches));
      h = moved(h, step_by(k, reach));
      if (layer > triplets_.middle) assign_where(known[count] > 0, h, chord.helix(to, k, true));
      a.going &= (known[count] > 0) | (reaches & (reach < chord.length));
      a.in = incidence(h, s);
      a.estimate = Estimate::on_hit(h, a.in, Floats{});
      // A chord gives the direction to about one scattering angle, which goes with the curvature.
      Covariance& c = a.estimate.c;
      c.pp = square(tuning::kChordAnglePerCurvature * abs(k));
      c.tt = c.pp * (1 + h.t * h.t);
      const Floats ahead2 =
          square(s.half_depth * a.in.inverse_rate + min(reach, abs(chord.length - reach)));
      const Target target = Lookup::target(h, a.in, c.vv + ahead2 * c.pp, c.zz + ahead2 * c.tt);
      const Coverage covered = coverage(s, target, a.in);
      a.going &= (known[count] > 0) | covered.near;
      if (!bits(a.going)) continue;
      a.expected = covered.inside;
      Incidence off_centre = a.in;
      off_centre.slope *=
          2;  // the hit is not at the layer's middle, so its overlap may be twice as far
      g_.lookup.ask(count, s, layer, h, target, off_centre, a.going, tuning::kGate);
      arrived[count++] = i;
    }
    if (count == 0) return;
    g_.lookup.answer(count, tuning::kGate);
    for (int i = 0; i < count; ++i) {
      const Arrival& a = g_.arrivals[i];
      Branches& b = bundles[arrived[i]];
      const Match near = g_.lookup.match(i, Floats{}, hit_score);
      const Ints is_known = known[i] > 0, added = a.going & ~is_known & (near.score > 0);
      const Ints own = is_known ? known[i] : near.slot;
      const Ints other =
          zero_unless(a.going & is_known, near.slot == own ? near.runner_up : near.slot);
      const Link link = with_overlap(index_, s, a.estimate, a.in, own, other, Floats{}, true);
      g_.trail.record(trails[arrived[i]], (a.going & is_known) | added, layer, link,
                      is_known ? splat(kSeedHit) : near.score);
      b.close_calls += zero_unless(a.going & (link.overlap == 0), close_call(near));
      count_where(added, b.layers);
      count_where(a.going & a.expected & ~is_known & ~added, b.holes);
    }
  }

  /// On a layer whose points have slid, only the seeds' own hits are taken.
  void fill_slid(std::span<const Branches> bundles, int layer, Ints* trails) {
    const Seed& first = g_.legs[0].seed;
    for (const Branches& b : bundles) {
      const Ints at = places<InwardLeg>(b.origin);
      const Link link{gather(&first.outer, at),
                      Ints{},
                      outer_slides(first, at, geometry_.surfaces[layer]),
                      Floats{},
                      Ints{},
                      0};
      g_.trail.record(*trails++, b.alive & (gather(&first.outer_layer, at) == layer), layer, link,
                      splat(kSeedHit));
    }
  }

  const Search& search_;
  const HitIndex& index_;
  const Geometry& geometry_;
  const LayerTriplets& triplets_;
  FollowingMemory& g_;
  Worker& found_;
};

}  // namespace unhelix::UNHELIX_ISA
