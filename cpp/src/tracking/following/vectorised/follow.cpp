// Growing branches: seed helices go inward to the beam, then outward, and become candidates.
#include "tracking/following/vectorised/candidates.hpp"
#include "unhelix/interrupt.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

/// Seeds are grown this many at a time, which keeps their bundles in the cache.
constexpr std::size_t kSeedBatch = 1024;

class SeedFollower {
 public:
  SeedFollower(const Search& search, const LayerTriplets& triplets, FollowingMemory& growth,
               Worker& found)
      : search_(search),
        index_(search.index),
        geometry_(search.geometry),
        triplets_(triplets),
        g_(growth),
        inward_(search, growth, false),
        outward_(search, growth, true),
        writer_(search, triplets, growth, found) {
    g_.lookup.attach(search, found.capped);
  }

  void run(std::span<const Seed> seeds) {
    seeds_ = seeds;
    g_.bundles.clear(), g_.legs.clear(), g_.trail.clear();
    for (const Partner& outer : triplets_.outer) {
      for (const Partner& inner : triplets_.inner) start_all(inner.layer, outer.layer);
    }
    const auto middle = std::ranges::find(triplets_.crossed, triplets_.middle);
    inward_.follow({triplets_.crossed.begin(), middle});
    pack(g_.bundles);
    for (auto& b : g_.bundles) reach_beam(b);
    pack(g_.bundles);
    for (auto& b : g_.bundles) turn_outward(b);
    outward_.follow({middle + 1, triplets_.crossed.end()});
    for (auto& b : g_.bundles) judge(b);
    pack(g_.bundles);
    for (std::span rest(g_.bundles); !rest.empty();) {
      const std::size_t count = std::min<std::size_t>(kBundleBatch, rest.size());
      writer_.report(rest.first(count));
      rest = rest.subspan(count);
    }
  }

 private:
  /// Variance of cot(theta) between one part of a track and another.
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

  void start(Ints numbers, Ints valid, int inner_layer, int outer_layer) {
    const Seed& first = seeds_[0];
    const Ints at = places<Seed>(numbers);
    Branches& b = g_.bundles.emplace_back();
    b.origin = numbers;
    b.alive = valid;
    b.layers = splat(3);
    b.score = gather(&first.score, at);
    b.floor = splat(search_.iteration.drop_score);
    b.trail = splat(-1);
    b.last = ~numbers;
    const Position middle = position(index_, gather(&first.middle, at));
    const float most = 2 * search_.iteration.max_curvature;
    const Floats k = clamp(-gather(&first.curvature, at), -most, most);
    const Iteration& iteration = search_.iteration;
    const Floats inverse_r = 1 / radius(middle), t = (search_.config.beam_z - middle.z) * inverse_r;
    const Floats t_variance =
        square((iteration.max_z0 + iteration.max_d0 * abs(t)) * inverse_r) + steepness_doubt(t);
    inward_.place(
        b, outer_hits(index_, first, at, geometry_.surfaces[outer_layer]), middle, outer_layer,
        {k, min(gather(&first.curvature_variance, at), unknown_variance(k)), t, t_variance},
        outer_slides(first, at, geometry_.surfaces[outer_layer]));
    inward_.take(b, middle, triplets_.middle);
    b.chi2 = inward_.take(b, position(index_, gather(&first.inner, at)), inner_layer);
    b.alive &= inward_.stiff_enough(b) & (b.chi2 < tuning::kGate);
  }

  /// The end of the inward leg.
  void reach_beam(Branches& b) {
    const Iteration& iteration = search_.iteration;
    const auto& config = search_.config;
    const Helix& last = b.estimate.helix;
    if (!geometry_.field.uniform) b.estimate.enter_field(geometry_.field, radius(last));
    const auto [h, c, field] = b.estimate.after(
        step_by(last.k, reach_to(last, splat(config.beam_x), splat(config.beam_y))));
    const Floats d0 = impact(h, config.beam_x, config.beam_y);
    b.alive &= abs(d0) < iteration.max_d0 + tuning::kSigmas * sqrt(c.vv);
    b.alive &= abs(h.z - config.beam_z) < iteration.max_z0 + tuning::kSigmas * sqrt(c.zz);
    const Floats on_beam = beam_score(iteration, d0, c.vv);
    const Floats gain = on_beam - gather(&seeds_[0].on_beam, places<Seed>(b.origin));
    b.score = inward_.ending(b) + gain;
    b.alive &= (b.score > b.floor) & pays_for_kinks(b);
    const Floats k = -h.k / field, variance = c.kk / square(field),
                 phi = atan2(-h.sin_phi, -h.cos_phi);
    // Nearness to the beam sharpens the curvature. The filter's offset is -d0.
    const Floats spread = likely_d0_variance(iteration, d0, c.vv);
    const Floats per_d0 = c.vk / (c.vv + spread + 1e-8f);
    const Floats least = least_curvature(search_.iteration, (h.k + per_d0 * d0) / field,
                                         at_least(c.kk - per_d0 * c.vk, 0) / square(field));
    b.alive &= least < iteration.max_curvature * (1 + tuning::kCurvatureSlack);
    const Ints seed = std::exchange(b.origin, Ints{});
    for_each_bit(bits(b.alive), [&](int i) {
      b.origin[i] = int(g_.legs.size());
      g_.legs.push_back({seeds_[seed[i]], b.trail[i], b.gaps[i], k[i], variance[i], least[i], d0[i],
                         h.z[i], c.zz[i], phi[i], -h.t[i], on_beam[i], b.kinks[i]});
    });
    b.pending = Floats{};
    b.missed = b.gaps = b.way = Ints{};
    b.trail = splat(-1);
  }

  /// A kink must explain the hits after it better than the track's end would.
  static Ints pays_for_kinks(const Branches& b) {
    return (b.kinks == 0) | (b.score > b.floor - tuning::kKinkScore);
  }

  /// Start again from the seed's outer pair, with the curvature of the inward leg.
  void turn_outward(Branches& b) const {
    const InwardLeg& first = g_.legs[0];
    const Ints at = places<InwardLeg>(b.origin), outer_layer = gather(&first.seed.outer_layer, at);
    const Position middle = position(index_, gather(&first.seed.middle, at));
    b.last = gather(&first.seed.outer, at);
    const Floats k = gather(&first.curvature, at);
    // That curvature has seen these two hits already.
    const Floats variance = 2 * gather(&first.curvature_variance, at);
    const Floats t = gather(&first.cot_theta, at);
    const Floats t_variance =
        2 * gather(&first.z0_variance, at) / square(radius(middle)) + steepness_doubt(t);
    for (const Partner& partner : triplets_.outer) {
      const Ints lanes = b.alive & (outer_layer == partner.layer);
      if (!bits(lanes)) continue;
      const Position outer = outer_hits(index_, first.seed, at, geometry_.surfaces[partner.layer]);
      Branches turned = b;
      outward_.place(
          turned, middle, outer, triplets_.middle,
          {k * bending_between(geometry_.field, middle, outer), variance, t, t_variance});
      outward_.take(turned, outer, partner.layer,
                    outer_slides(first.seed, at, geometry_.surfaces[partner.layer]));
      assign_where(lanes, b, turned);
    }
  }

  void judge(Branches& b) const {
    if (!bits(b.alive)) return;
    b.alive &= pays_for_kinks(b);
    b.score = outward_.ending(b);
    const Ints whole = b.missed + gather(&g_.legs[0].missed, places<InwardLeg>(b.origin)) == 0;
    const Iteration& iteration = search_.iteration;
    b.alive &=
        b.score > (whole ? splat(iteration.least_score) : splat(iteration.least_partial_score));
  }

  const Search& search_;
  const HitIndex& index_;
  const Geometry& geometry_;
  const LayerTriplets& triplets_;
  FollowingMemory& g_;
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
  SeedFollower follower(search, triplets, worker.following_scratch.as<FollowingMemory>(), worker);
  for (std::span<const Seed> rest = worker.seeds; !rest.empty();) {
    const std::size_t count = std::min(kSeedBatch, rest.size());
    check_interrupt();
    follower.run(rest.first(count));
    rest = rest.subspan(count);
  }
}

}  // namespace unhelix
