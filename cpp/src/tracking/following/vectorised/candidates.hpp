// Turning finished branches into candidates, with the hits on and between their seeds' layers.
#pragma once

#include "tracking/following/trim.hpp"
#include "tracking/following/vectorised/follower.hpp"

namespace unhelix::UNHELIX_ISA {

/// The outer hits of the seeds that lie `at` from `first`, as `places` gives it.
inline KnownHit outer_hits(const Search& search, const Seed& first, Ints at, int layer) {
  const bool stereo = search.geometry.surfaces[layer].stereo;
  return {search, layer, gather(&first.outer, at), stereo ? gather(&first.slide, at) : Floats{}};
}

/// The smallest size that a curvature may well have.
inline Floats least_curvature(const Iteration& iteration, Floats k, Floats variance) {
  return abs(k) - iteration.pt_sigmas * sqrt(variance);
}

class CandidateWriter {
 public:
  CandidateWriter(const Search& search, const LayerTriplets& triplets, FollowingMemory& memory,
                  Worker& found)
      : search_(search),
        index_(search.index),
        geometry_(search.geometry),
        triplets_(triplets),
        m_(memory),
        found_(found) {}

  /// Takes up to `kBranchBatch` vectors at a time.
  void write(std::span<Branches> batch) {
    Ints trails[kBranchBatch];
    std::fill_n(trails, kBranchBatch, splat(-1));
    const auto rank = [&](const Partner& partner) { return m_.rank[partner.layer]; };
    const int first = rank(std::ranges::min(triplets_.inner, {}, rank)),
              last = rank(std::ranges::max(triplets_.outer, {}, rank));
    for (int place = first; place <= last; ++place) {
      const int layer = triplets_.crossed[place];
      if (place > m_.rank[triplets_.middle] && geometry_.surfaces[layer].stereo &&
          triplets_.slid()) {
        fill_slid(batch, layer, trails);
      } else {
        fill(batch, layer, trails);
      }
    }
    for (std::size_t n = 0; n < batch.size(); ++n) {
      const Branches& b = batch[n];
      const Floats k = b.estimate.central_curvature(),
                   variance = b.estimate.c.kk / square(b.estimate.field);
      const Floats least = least_curvature(search_.iteration, k, variance);
      for_each_bit(bits(b.alive),
                   [&](int i) { append(b, i, trails[n][i], k[i], variance[i], least[i]); });
    }
  }

 private:
  /// Append lane `i`. `seed_trail` holds the hits on its seed's layers, and the rest is the
  /// curvature that the outward leg ended with.
  void append(const Branches& b, int i, int seed_trail, float k, float variance, float least) {
    const InwardLeg& leg = m_.legs[b.origin[i]];
    auto& hits = found_.hits;
    const auto begin = std::int32_t(hits.size());
    hits.resize(begin + 2 * b.layers[i]);
    TrackHit* out = m_.trail.retrace(leg.trail, false, &hits[begin]);
    out = m_.trail.retrace(seed_trail, true, out);
    out = m_.trail.retrace(b.trail[i], true, out);
    // A kink that leads back to the beam is borne out by that too.
    const float support = leg.kinks > 0 ? leg.on_beam - tuning::kOffBeamScore : 0;
    const Trimmed kept = trim({&hits[begin], out}, search_.iteration, support);
    hits.resize(begin + kept.hits);
    for (TrackHit& hit : std::span(hits).subspan(begin)) hit.point = index_.hits[hit.slot].point;
    // The outward leg's curvature is after more loss of energy, so it must be much better known,
    // and not have grown as an electron's does.
    const float growth = std::abs(k) - std::abs(leg.curvature);
    const bool better =
        b.kinks[i] == leg.kinks && 4 * variance < leg.curvature_variance &&
        growth < tuning::kRadiatedSigmas * std::sqrt(leg.curvature_variance + variance);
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
         .curvature = better ? k : leg.curvature,
         .curvature_error = std::sqrt(better ? variance : leg.curvature_variance),
         .least_curvature = better ? std::max(least, leg.least_curvature) : leg.least_curvature,
         .d0 = leg.d0,
         .z0 = leg.z0,
         .z0_error = std::sqrt(leg.z0_variance),
         .phi = leg.phi,
         .cot_theta = leg.cot_theta,
         .chi2 = b.chi2[i]});
  }

  /// Where the chord of a seed's inner or outer doublet meets a layer.
  struct Meeting {
    Helix helix;
    Incidence in;
    Floats angle_variance;  ///< The variance of its direction, in rad2.
    Ints known;             ///< The slot of the seed's own hit there, or 0.
    Ints going;             ///< The seed has a hit on the layer, or passes it.
    Ints expected;          ///< It passes well within the layer's edges.
    int branches;           ///< The place in the batch of the vector that this is for.

    /// The spread of the crossing, this far along the track from where it is pinned.
    Spread spread(const Surface& s, Floats lever) const {
      const Floats left = square(lever) * angle_variance;
      return layer_errors(s).with(
          project(in.projection, left, Floats{}, left * (1 + square(helix.t))));
    }
  };

  /// Returns how far along the track that is from the nearer of the two hits.
  Floats meet(const Branches& b, int layer, Meeting& m) const {
    const Ints at = places<InwardLeg>(b.origin);
    const Seed& first = m_.legs[0].seed;
    const int rank = m_.rank[layer], middle_rank = m_.rank[triplets_.middle];
    const bool inside = rank < middle_rank;
    const Ints end = gather(inside ? &first.inner_layer : &first.outer_layer, at);
    m.going = b.alive & (inside ? gather(m_.rank, end) <= rank : gather(m_.rank, end) >= rank);
    if (!bits(m.going)) return Floats{};
    const Ints middle = gather(&first.middle, at),
               other = gather(inside ? &first.inner : &first.outer, at);
    m.known = rank == middle_rank ? middle : zero_unless(end == layer, other);
    const Position from = position(index_, inside ? other : middle);
    Position to = position(index_, inside ? middle : other);
    for (const Partner& partner : triplets_.outer) {
      if (!partner.slid || inside) continue;
      assign_where(end == partner.layer, to, outer_hits(search_, first, at, partner.layer).at);
    }
    const Floats k = gather(&m_.legs[0].curvature, at) * bending_between(geometry_.field, from, to);
    const Surface& s = geometry_.surfaces[layer];
    const Chord chord(from, to);
    Helix h = chord.helix(from, k, false);
    Ints reaches = m.going;
    const Floats reach = zero_unless(m.known == 0, reach_to(h, s, true, reaches));
    h = moved(h, step_by(k, reach));
    if (rank > middle_rank) assign_where(m.known > 0, h, chord.helix(to, k, true));
    m.going &= (m.known > 0) | (reaches & (reach < chord.length));
    m.helix = h;
    m.in = incidence(h, s);
    // A chord gives the direction to about one scattering angle, which goes with the curvature.
    m.angle_variance = square(tuning::kChordAnglePerCurvature * k);
    return min(reach, abs(chord.length - reach));
  }

  /// Take a layer among those of the seeds: find the overlap hits of their own, or a hit between.
  void fill(std::span<Branches> batch, int layer, Ints* trails) {
    const Surface& s = geometry_.surfaces[layer];
    const Density& density = index_.density[layer];
    Meeting meetings[kBranchBatch];
    int count = 0;
    m_.lookup.begin(layer);
    for (int i = 0; i < std::ssize(batch); ++i) {
      Meeting& m = meetings[count];
      const Floats lever = meet(batch[i], layer, m);
      if (!bits(m.going)) continue;
      const Target target(density, s, m.helix, m.in,
                          m.spread(s, s.half_depth * m.in.inverse_rate + lever));
      const Coverage covered = coverage(s, target, m.in);
      m.going &= (m.known > 0) | covered.near;
      if (!bits(m.going)) continue;
      m.expected = covered.inside & exists_at(density, target.sector);
      m.branches = i;
      // The hit is not at the layer's middle, so an overlap hit may be twice as far from it.
      Incidence off_centre = m.in;
      off_centre.slope *= 2;
      m_.lookup.ask(count++, m.helix, target, off_centre, m.going, tuning::kGate);
    }
    if (count == 0) return;
    m_.lookup.answer(count, tuning::kGate);
    for (int i = 0; i < count; ++i) {
      const Meeting& m = meetings[i];
      Branches& b = batch[m.branches];
      const Match near = m_.lookup.match(i, Floats{}, hit_score);
      const Ints is_known = m.known > 0, added = m.going & ~is_known & (near.score > 0);
      const Ints own = is_known ? m.known : near.slot;
      const Ints other =
          zero_unless(m.going & is_known, near.slot == own ? near.runner_up : near.slot);
      const Link link = with_overlap(
          index_, s, m.in, own, other, Floats{}, m.helix.t > 0, [&](const Position& hit) {
            const Offset off = offset_on(s, m.helix, m.in.factors, hit);
            return chi2_of(off, m.spread(s, off.ahead), errors_of(index_, s, other)) <
                   tuning::kGate;
          });
      m_.trail.record(trails[m.branches], (m.going & is_known) | added, layer, link,
                      is_known ? splat(kSeedHit) : near.score);
      b.close_calls += zero_unless(m.going & (link.overlap == 0), close_call(near));
      count_where(added, b.layers);
      count_where(m.going & m.expected & ~is_known & ~added, b.holes);
    }
  }

  /// On a layer whose points have slid, only the seeds' own hits are taken.
  void fill_slid(std::span<const Branches> batch, int layer, Ints* trails) {
    const Seed& first = m_.legs[0].seed;
    for (const Branches& b : batch) {
      const Ints at = places<InwardLeg>(b.origin);
      const Link link{
          gather(&first.outer, at), Ints{}, gather(&first.slide, at), Floats{}, Ints{}, 0};
      m_.trail.record(*trails++, b.alive & (gather(&first.outer_layer, at) == layer), layer, link,
                      splat(kSeedHit));
    }
  }

  const Search& search_;
  const HitIndex& index_;
  const Geometry& geometry_;
  const LayerTriplets& triplets_;
  FollowingMemory& m_;
  Worker& found_;
};

}  // namespace unhelix::UNHELIX_ISA
