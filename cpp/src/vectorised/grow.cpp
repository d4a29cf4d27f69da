// Growing peaks: trial helices cross the layers in vectors, each taking its nearest hit.
#include "../search.hpp"
#include "kalman.hpp"
#include "window.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

/// Growing peaks, one a lane.
struct Bundle {
  Estimate estimate;
  Floats field;    ///< the `bending` that the curvature is for
  Floats score;    ///< up to the last hit
  Floats pending;  ///< what the holes since then take off
  Floats chi2;
  Ints layer;  ///< of the last hit
  Ints hits, holes;
  Ints missed;  ///< holes since the last hit
  Ints trail;   ///< the last hit, in `Grower::trail_`
  Ints anchor, partner;
  Ints alive;
};

constexpr int kMaxMissed = 2;  // holes in a row, after which a track has ended
constexpr float kMaxSlideMm = 300;

void copy_lane(Bundle& to, int to_lane, const Bundle& from, int from_lane) {
  for (std::size_t offset = 0; offset < sizeof(Bundle); offset += sizeof(Ints)) {
    std::memcpy(reinterpret_cast<char*>(&to) + offset + 4 * to_lane,
                reinterpret_cast<const char*>(&from) + offset + 4 * from_lane, 4);
  }
}

/// Fill dead lanes from the last bundle, so that vectors stay full.
void pack(std::vector<Bundle>& bundles) {
  int alive = 0;
  for (const auto& b : bundles) alive += std::popcount(bits(b.alive));
  const std::size_t needed = (alive + kLanes - 1) / kLanes;
  std::size_t to = 0;
  Bits free = needed ? ~bits(bundles[0].alive) & kAllLanes : 0;
  for (; bundles.size() > needed; bundles.pop_back()) {
    for_each_bit(bits(bundles.back().alive), [&](int lane) {
      while (!free) free = ~bits(bundles[++to].alive) & kAllLanes;
      copy_lane(bundles[to], std::countr_zero(free), bundles.back(), lane);
      free &= free - 1;
    });
  }
}

struct Link {
  TrackHit hit;
  std::int32_t previous;
};

struct Scratch {
  std::vector<Bundle> bundles;
  std::vector<Link> trail;
};

class Grower {
 public:
  Grower(const Search& search, const Route& route, Scratch& scratch, Found& found)
      : search_(search),
        index_(search.index),
        geometry_(search.geometry),
        route_(route),
        per_curvature_(1 / (kGeVPerTeslaMm * std::abs(search.config.field))),
        bundles_(scratch.bundles),
        trail_(scratch.trail),
        found_(found) {}

  void run(std::span<const std::vector<Trial>> trials) {
    bundles_.clear();
    trail_.clear();
    for (std::size_t i = 0; i < route_.thirds.size(); ++i) {
      for (std::size_t j = 0; j < trials[i].size(); j += kLanes) {
        bundles_.push_back(start(std::span(trials[i]).subspan(j), route_.thirds[i]));
      }
    }
    for (int layer : route_.inward) {
      if (!search_.present[layer]) continue;
      pack(bundles_);
      for (auto& b : bundles_) cross(b, layer, false);
    }
    pack(bundles_);
    for (auto& b : bundles_) finish(b);
  }

 private:
  /// Scattering and energy loss on a layer, in the lanes of `mask`.
  void traverse(Bundle& b, const Surface& s, const Incidence& in, Ints mask, bool outward) const {
    Estimate& e = b.estimate;
    Helix central = e.helix;
    if (!geometry_.uniform_field) central.k /= b.field;
    const Particle particle(central, per_curvature_);
    const Floats x0 = gather(s.x0.data(), bin_on(s, in.v)) * in.inverse_rate * sqrt(particle.secant2());
    const Floats crossed = mask ? at_most(x0, 1) : Floats{};
    e.scatter(particle, crossed * particle.scattering(tuning::kScatterMass));
    // A pion's loss is expected, and a heavier particle's is allowed for.
    constexpr float kGramsPerX0 = 30;
    const Floats loss = at_most(crossed * kGramsPerX0 * particle.loss(kPionMass), 0.1f);
    const Floats doubt = at_most(loss * particle.inverse_beta2(tuning::kScatterMass), 0.2f);
    e.scale_curvature(outward ? 1 + loss : 1 - loss);
    e.c.kk += square(e.helix.k) * (square(doubt) + (mask ? splat(square(tuning::kFieldNoise)) : Floats{}));
  }

  /// Take the curvature for the field half way to `z`.
  void enter_field(Bundle& b, Floats z) const {
    const Floats field = bending(geometry_, 0.5f * (b.estimate.helix.z + z));
    const Floats change = field / b.field;
    b.estimate.scale_curvature(change);
    b.estimate.c.kk += square(0.3f * b.estimate.helix.k * (change - 1));
    b.field = field;
  }

  void record(Bundle& b, Ints mask, Ints slots, int layer, bool outward, Floats slide = Floats{}) {
    const Helix& h = b.estimate.helix;
    const float way = outward ? 1 : -1;
    std::int32_t trail[kLanes];
    store(trail, b.trail);
    for_each_bit(bits(mask), [&](int i) {
      trail_.push_back(
          {{slots[i], layer, way * h.cos_phi[i], way * h.sin_phi[i], way * h.t[i], slide[i]}, trail[i]});
      trail[i] = std::int32_t(trail_.size()) - 1;
    });
    b.trail = load(trail);
    b.layer = mask ? splat(layer) : b.layer;
    b.hits -= mask;
  }

  /// Filter a hit that is already known.
  Floats take(Bundle& b, const Position& hit, int layer, bool outward) const {
    if (!geometry_.uniform_field) enter_field(b, hit.z);
    Estimate& e = b.estimate;
    e = e.after(step_by(e.helix.k, reach_to(e.helix, hit.x, hit.y)));
    const Surface& s = geometry_.surfaces[layer];
    const Incidence in = incidence(e.helix, s);
    const Floats chi2 = e.update(unravel(e.helix, hit), in);
    traverse(b, s, in, b.alive, outward);
    return chi2;
  }

  void place(Bundle& b, const Position& from, const Position& to, int layer, Floats k,
             Floats variance) const {
    const Helix h = helix_between(from, to, k, false);
    b.estimate = Estimate::on_hit(h, incidence(h, geometry_.surfaces[layer]), variance);
    b.field = bending(geometry_, to.z);
  }

  /// Whether the curvature may yet turn out to be one that the pass looks for.
  Ints stiff_enough(const Bundle& b) const {
    const Floats excess = abs(b.estimate.helix.k) - abs(b.field) * (search_.pass.max_curvature * (1 + tuning::kPtSlack));
    return excess * abs(excess) < 9 * b.estimate.c.kk;
  }

  Bundle start(std::span<const Trial> trials, int third_layer) {
    const int count = int(std::min<std::size_t>(trials.size(), kLanes));
    const Ints valid = lane_numbers() < count;
    const Ints at = (valid & lane_numbers()) * int(sizeof(Trial) / 4);
    const Ints thirds = gather(&trials[0].third, at);
    Bundle b{};
    b.alive = valid;
    b.anchor = gather(&trials[0].anchor, at);
    b.partner = gather(&trials[0].partner, at);
    b.score = gather(&trials[0].score, at);
    b.trail = splat(-1);
    const Position outer = position(index_, b.anchor), middle = position(index_, b.partner);
    const Position inner = position(index_, thirds);
    const float most = 2 * search_.pass.max_curvature;
    const Floats k = clamp(curvature_through(outer, middle, inner), -most, most);
    place(b, outer, middle, route_.anchor, k, Estimate::unknown(k));
    record(b, b.alive, b.anchor, route_.anchor, false);
    take(b, middle, route_.partner, false);
    record(b, b.alive, b.partner, route_.partner, false);
    b.chi2 = take(b, inner, third_layer, false);
    b.alive &= stiff_enough(b) & (b.chi2 < tuning::kGate);
    record(b, b.alive, thirds, third_layer, false);
    return b;
  }

  struct Match {
    Ints slot;
    Floats score;  ///< far below a hole's if there is no hit
  };

  Match match(const Prediction& p, int layer, const Incidence& in, Ints lanes) {
    const Surface& s = geometry_.surfaces[layer];
    const auto& range = index_.layers[layer];
    const Nearest hit = nearest_hits(index_, range, s, p, in, bits(lanes), tuning::kGate, found_.capped);
    return {hit.slot, hit.found ? hit_score(range, s, p, in, hit.chi2) : splat(-100.f)};
  }

  /// Cross a layer, and take the nearest hit there or count a hole.
  void cross(Bundle& b, int layer, bool outward) {
    const Surface& s = geometry_.surfaces[layer];
    Ints going = b.alive & (b.missed < kMaxMissed) & (outward ? b.layer < layer : b.layer > layer);
    if (!bits(going)) return;
    Floats reach = reach_to(b.estimate.helix, s, outward, going);
    if (!bits(going)) return;
    if (!geometry_.uniform_field) {
      enter_field(b, b.estimate.helix.z + b.estimate.helix.t * reach);
      reach = reach_to(b.estimate.helix, s, outward, going);
    }
    Estimate e = b.estimate.after(step_by(b.estimate.helix.k, reach));
    const Incidence in = incidence(e.helix, s);
    const Prediction p(e.helix, s, in, e.c.vv, e.c.zz);
    going &= p.near;
    if (!bits(going)) return;

    Match hit = match(p, layer, in, going);
    Floats slide{};
    if (s.stereo_shift != 0) {
      const Floats shift = clamp(s.stereo_shift * in.slope, -kMaxSlideMm, kMaxSlideMm);
      const Position at = slid({e.helix.x, e.helix.y, e.helix.z}, shift, s.disc, s.stereo_angle);
      const Incidence widened = allow_for_slide(in, e.helix, shift, s.disc);
      Prediction shifted(e.helix, s, widened, e.c.vv, e.c.zz);
      shifted.helix.x = at.x, shifted.helix.y = at.y, shifted.helix.z = at.z;
      const Match other = match(shifted, layer, widened, going);
      const Ints better = other.score > hit.score;
      assign_where(better, hit, other);
      slide = better ? shift : slide;
    }
    const Floats score = hit.score;
    const Ints expected = going & p.inside;
    const Ints taken = (score > (expected ? splat(tuning::kHoleScore / 2) : Floats{}));
    if (bits(taken)) {
      Position at = position(index_, hit.slot);
      if (s.stereo) at = slid(at, -slide, s.disc, s.stereo_angle);
      Residual r = unravel(e.helix, at);
      r = {taken ? r.radial : Floats{}, taken ? r.axial : Floats{}, taken ? r.ahead : Floats{}};
      // A lane without a hit is updated by one that weighs nothing.
      Incidence weighed = allow_for_slide(in, e.helix, slide, s.disc);
      weighed.radial_variance = taken ? weighed.radial_variance : splat(1e20f);
      weighed.axial_variance = taken ? weighed.axial_variance : splat(1e20f);
      b.chi2 += e.update(r, weighed);
    }
    assign_where(taken | expected, b.estimate, e);
    traverse(b, s, in, taken | expected, outward);
    record(b, taken, hit.slot, layer, outward, slide);

    // Stereo points need two strips, and are often missing.
    const Ints hole = s.stereo ? Ints{} : expected & ~taken;
    b.score += taken ? score + b.pending : Floats{};
    b.holes += taken & b.missed;
    b.pending = taken ? Floats{} : hole ? b.pending + tuning::kHoleScore : b.pending;
    b.missed = ~taken & (b.missed - hole);
    if (outward) return;
    b.alive &= stiff_enough(b);
    if (search_.pass.displaced) return;
    b.alive &= (b.missed < kMaxMissed) | (b.score > tuning::kSureScore);
    b.alive &= b.score + b.pending > tuning::kDropScore;
  }

  /// Go on to the beam for the parameters, then back to the anchor and outward from there.
  void finish(Bundle& b) {
    const Pass& pass = search_.pass;
    const auto& config = search_.config;
    if (!geometry_.uniform_field) enter_field(b, splat(config.beam_z));
    const Floats beam_x = splat(config.beam_x), beam_y = splat(config.beam_y);
    const Helix& last = b.estimate.helix;
    const Estimate perigee = b.estimate.after(step_by(last.k, reach_to(last, beam_x, beam_y)));
    const Helix& h = perigee.helix;
    const Floats d0 = (h.x - beam_x) * h.sin_phi - (h.y - beam_y) * h.cos_phi;
    const Floats d0_error = sqrt(perigee.c.vv);
    b.alive &= abs(d0) < pass.max_d0 + 3 * d0_error;
    b.alive &= abs(h.z - config.beam_z) < pass.max_z0 + 3 * sqrt(perigee.c.zz);
    if (!pass.displaced) {
      // Most tracks come from the beam line itself, and chance ones from anywhere within the limit.
      const Floats variance = perigee.c.vv + square(0.03f);
      const Floats core = rough_log(1 + square(pass.max_d0) / variance) * 0.5f -
                          (1 + tuning::kTail / 2) * rough_log(1 + square(d0) / (tuning::kTail * variance));
      b.score += at_least(core, -3) + b.pending;
    }
    if (!bits(b.alive)) return;
    b.holes += b.missed;
    Floats k = -h.k / b.field, k_variance = perigee.c.kk / square(b.field);
    const Ints inner_trail = b.trail;

    b.trail = splat(-1);
    if (!route_.outward.empty()) {
      grow_outward(b, k, k_variance);
      const Floats outer_variance = b.estimate.c.kk / square(b.field);
      const Ints better = 4 * outer_variance < k_variance;
      k = better ? b.estimate.helix.k / b.field : k;
      k_variance = better ? outer_variance : k_variance;
    }

    const float least = pass.displaced ? tuning::kMinDisplacedScore : tuning::kMinScore;
    const Floats phi = atan2(-h.sin_phi, -h.cos_phi), k_error = sqrt(k_variance);
    for_each_bit(bits(b.alive & (b.score > least)), [&](int i) {
      auto& hits = found_.hits;
      const auto begin = std::int32_t(hits.size());
      for (int at = inner_trail[i]; at >= 0; at = trail_[at].previous) hits.push_back(trail_[at].hit);
      const auto middle = std::ssize(hits);
      for (int at = b.trail[i]; at >= 0; at = trail_[at].previous) hits.push_back(trail_[at].hit);
      std::reverse(hits.begin() + middle, hits.end());
      found_.candidates.push_back({b.score[i], begin, b.hits[i], b.holes[i], k[i], k_error[i], d0[i],
                                   d0_error[i], h.z[i], phi[i], -h.t[i], b.chi2[i]});
    });
  }

  void grow_outward(Bundle& b, Floats k, Floats k_variance) {
    const Position middle = position(index_, b.partner), outer = position(index_, b.anchor);
    const Floats field = bending(geometry_, outer.z);
    // The curvature has seen these two hits already, and has changed on the way.
    place(b, middle, outer, route_.partner, k * field, 2 * k_variance + square(0.02f * k));
    take(b, outer, route_.anchor, true);
    b.layer = splat(route_.anchor);
    b.missed = Ints{};
    b.pending = Floats{};
    for (int layer : route_.outward) {
      if (search_.present[layer]) cross(b, layer, true);
    }
    b.score += at_least(b.pending, tuning::kStopScore);
  }

  const Search& search_;
  const HitIndex& index_;
  const Geometry& geometry_;
  const Route& route_;
  const float per_curvature_;
  std::vector<Bundle>& bundles_;
  std::vector<Link>& trail_;
  Found& found_;
};

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {

template <>
void grow_peaks<UNHELIX_ISA::kIsa>(const Search& search, const Route& route,
                                   std::span<const std::vector<Trial>> trials, Found& found) {
  thread_local UNHELIX_ISA::Scratch scratch;
  UNHELIX_ISA::Grower(search, route, scratch, found).run(trials);
}

}  // namespace unhelix
