// Following seeds: they go inward to the beam, then outward, and become candidates.
#include "tracking/following/vectorised/candidates.hpp"
#include "unhelix/interrupt.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

/// Seeds are followed this many at a time, which keeps their branches in the cache.
constexpr std::size_t kSeedBatch = 1024;

class SeedFollower {
 public:
  SeedFollower(const Search& search, const LayerTriplets& triplets, FollowingMemory& memory,
               Worker& found)
      : search_(search),
        iteration_(search.iteration),
        geometry_(search.geometry),
        triplets_(triplets),
        m_(memory),
        inward_(search, memory, false),
        outward_(search, memory, true),
        writer_(search, triplets, memory, found) {
    m_.lookup.attach(search, found.capped);
    for (int rank = 0; const int layer : triplets.crossed) m_.rank[layer] = rank++;
  }

  void run(std::span<const Seed> seeds) {
    seeds_ = seeds;
    m_.branches.clear(), m_.legs.clear(), m_.trail.clear();
    for (const Partner& outer : triplets_.outer) {
      for (const Partner& inner : triplets_.inner) start_all(inner.layer, outer.layer);
    }
    const auto middle = triplets_.crossed.begin() + m_.rank[triplets_.middle];
    inward_.follow({triplets_.crossed.begin(), middle});
    pack(m_.branches);
    for (auto& b : m_.branches) reach_beam(b);
    pack(m_.branches);
    for (auto& b : m_.branches) turn_outward(b);
    outward_.follow({middle + 1, triplets_.crossed.end()});
    for (auto& b : m_.branches) judge(b);
    pack(m_.branches);
    for (std::span rest(m_.branches); !rest.empty();) {
      const std::size_t count = std::min<std::size_t>(kBranchBatch, rest.size());
      writer_.write(rest.first(count));
      rest = rest.subspan(count);
    }
  }

 private:
  /// The variance of cot(theta) between one part of a track and another.
  static Floats steepness_doubt(Floats t) { return square(tuning::kSlopeDoubt) * (1 + t * t); }

  void start_all(int inner_layer, int outer_layer) {
    std::int32_t numbers[kLanes] = {};
    int count = 0;
    for (int i = 0; i < std::ssize(seeds_); ++i) {
      numbers[count] = i;
      count += seeds_[i].inner_layer == inner_layer && seeds_[i].outer_layer == outer_layer;
      if (count == kLanes || (count > 0 && i + 1 == std::ssize(seeds_))) {
        const Ints valid = lane_numbers() < std::exchange(count, 0);
        start(valid ? load(numbers) : splat(numbers[0]), valid, inner_layer, outer_layer);
      }
    }
  }

  /// Filter the three hits of these seeds, from the outside in.
  void start(Ints numbers, Ints valid, int inner_layer, int outer_layer) {
    const Seed& first = seeds_[0];
    const Ints at = places<Seed>(numbers);
    Branches& b = m_.branches.emplace_back();
    b.origin = numbers;
    b.layers = splat(3);
    b.rank = splat(m_.rank[inner_layer]);
    b.score = gather(&first.score, at);
    b.floor = splat(iteration_.drop_score);
    b.trail = splat(-1);
    b.last = ~numbers;
    const KnownHit inner(search_, inner_layer, gather(&first.inner, at)),
        middle(search_, triplets_.middle, gather(&first.middle, at));
    const float most = 2 * iteration_.max_curvature;
    const Floats k = clamp(-gather(&first.curvature, at), -most, most);
    const Floats k_variance = min(gather(&first.curvature_variance, at), unknown_variance(k));
    const Floats inverse_r = 1 / radius(middle.at),
                 t = (search_.config.beam_z - middle.at.z) * inverse_r;
    const Floats t_variance =
        square((iteration_.max_z0 + iteration_.max_d0 * abs(t)) * inverse_r) + steepness_doubt(t);
    b.estimate = inward_.start(outer_hits(search_, first, at, outer_layer), middle,
                               {k, k_variance, t, t_variance});
    inward_.take(b.estimate, middle, valid);
    b.chi2 = inward_.take(b.estimate, inner, valid);
    b.alive = valid & inward_.stiff_enough(b.estimate) & (b.chi2 < tuning::kGate);
  }

  /// The end of the inward leg.
  void reach_beam(Branches& b) {
    const auto& config = search_.config;
    const Helix& last = b.estimate.helix;
    if (!geometry_.field.uniform) b.estimate.enter_field(geometry_.field, radius(last));
    const auto [h, c, field] = b.estimate.after(
        step_by(last.k, reach_to(last, splat(config.beam_x), splat(config.beam_y))));
    const Floats d0 = impact(h, config.beam_x, config.beam_y);
    b.alive &= abs(d0) < iteration_.max_d0 + tuning::kSigmas * sqrt(c.vv);
    b.alive &= abs(h.z - config.beam_z) < iteration_.max_z0 + tuning::kSigmas * sqrt(c.zz);
    const Floats on_beam = beam_score(iteration_, d0, c.vv);
    b.score = inward_.ending(b) + on_beam - gather(&seeds_[0].on_beam, places<Seed>(b.origin));
    b.alive &= (b.score > b.floor) & pays_for_kinks(b);
    const Floats k = -h.k / field, variance = c.kk / square(field),
                 phi = atan2(-h.sin_phi, -h.cos_phi);
    // Nearness to the beam sharpens the curvature. The filter's offset is -d0.
    const Floats per_d0 = c.vk / (c.vv + likely_d0_variance(iteration_, d0, c.vv) + 1e-8f);
    const Floats sharpened = -(h.k + per_d0 * d0) / field,
                 sharpened_variance = at_least(c.kk - per_d0 * c.vk, 0) / square(field);
    const Floats least = least_curvature(iteration_, sharpened, sharpened_variance);
    b.alive &= least < iteration_.max_curvature * (1 + tuning::kCurvatureSlack);
    const Ints seed = std::exchange(b.origin, Ints{});
    for_each_bit(bits(b.alive), [&](int i) {
      b.origin[i] = int(m_.legs.size());
      m_.legs.push_back({seeds_[seed[i]], b.trail[i], b.gaps[i], k[i], variance[i], sharpened[i],
                         sharpened_variance[i], least[i], d0[i], h.z[i], c.zz[i], phi[i], -h.t[i],
                         c.tt[i], on_beam[i], b.kinks[i]});
    });
    b.pending = Floats{};
    b.missed = b.gaps = b.way = Ints{};
    b.trail = splat(-1);
  }

  /// A kink must explain the hits after it better than the track's end would.
  static Ints pays_for_kinks(const Branches& b) {
    return (b.kinks == 0) | (b.score > b.floor - tuning::kKinkScore);
  }

  /// Start again from the seed's outer doublet, with the curvature and slope of the inward leg.
  void turn_outward(Branches& b) const {
    const InwardLeg& first = m_.legs[0];
    const Ints at = places<InwardLeg>(b.origin), outer_layer = gather(&first.seed.outer_layer, at);
    const KnownHit middle(search_, triplets_.middle, gather(&first.seed.middle, at));
    b.last = gather(&first.seed.outer, at);
    const Floats k = gather(&first.sharpened, at), t = gather(&first.cot_theta, at);
    // The inward leg has seen these two hits already.
    const Floats k_variance = 2 * gather(&first.sharpened_variance, at),
                 t_variance = 2 * gather(&first.cot_theta_variance, at);
    for (const Partner& partner : triplets_.outer) {
      const Ints lanes = b.alive & (outer_layer == partner.layer);
      if (!bits(lanes)) continue;
      const KnownHit outer = outer_hits(search_, first.seed, at, partner.layer);
      // Two points measure the slope afresh. A long strip leaves only that of the inward leg.
      const Floats doubt = outer.surface.long_strips() ? t_variance : steepness_doubt(t);
      const Floats local = k * bending_between(geometry_.field, middle.at, outer.at);
      Estimate e = outward_.start(middle, outer, {local, k_variance, t, t_variance + doubt});
      outward_.take(e, outer, lanes);
      assign_where(lanes, b.estimate, e);
      b.rank = lanes ? splat(m_.rank[partner.layer]) : b.rank;
    }
  }

  void judge(Branches& b) const {
    if (!bits(b.alive)) return;
    b.alive &= pays_for_kinks(b);
    b.score = outward_.ending(b);
    const Ints whole = b.missed + gather(&m_.legs[0].missed, places<InwardLeg>(b.origin)) == 0;
    b.alive &=
        b.score > (whole ? splat(iteration_.least_score) : splat(iteration_.least_partial_score));
  }

  const Search& search_;
  const Iteration& iteration_;
  const Geometry& geometry_;
  const LayerTriplets& triplets_;
  FollowingMemory& m_;
  Follower inward_, outward_;
  CandidateWriter writer_;
  std::span<const Seed> seeds_;
};

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {

template <>
void follow_seeds<UNHELIX_ISA::kIsa>(const Search& search, const LayerTriplets& triplets,
                                     Worker& worker) {
  using namespace UNHELIX_ISA;
  if (worker.seeds.empty()) return;
  SeedFollower follower(search, triplets, worker.following_scratch.as<FollowingMemory>(), worker);
  for (std::span<const Seed> rest = worker.seeds; !rest.empty();) {
    const std::size_t count = std::min(kSeedBatch, rest.size());
    check_interrupt();
    follower.run(rest.first(count));
    rest = rest.subspan(count);
  }
}

}  // namespace unhelix
