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
  Ints anchor, partner, third, third_layer;
  Ints alive;
  /// What the inward leg found, going outward in the central field.
  struct {
    Floats k, k_variance, d0, z0, phi, t;
    Ints trail;
  } perigee;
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

/// What a bundle took on one layer. A peak's trail is a link's number times kLanes, plus its lane.
struct Link {
  Ints slot, mate;  ///< in the order in which the track left them; `mate` is 0 if there is one
  Floats slide;
  Ints previous;
  int layer;
};

/// Put a hit and the other one that the track left on the layer in their order along the track.
/// `other` counts only if it fits the estimate, which has seen `own`, and lies on another sensor.
Link with_mate(const HitIndex& index, const Surface& s, const Estimate& e, const Incidence& in,
               Ints own, Ints other, Floats slide, bool outward) {
  constexpr float kSensorSpacingMm = 0.3f;
  Link link{own, Ints{}, slide, Ints{}, 0};
  if (!bits(other > 0)) return link;
  const Position first = position(index, own), second = position(index, other);
  const Residual r = unravel(e.helix, s.stereo ? slid(second, -slide, s) : second);
  const Floats radial = e.c.vv + square(r.ahead) * e.c.pp + in.radial_variance;
  const Floats axial = e.c.zz + square(r.ahead) * e.c.tt + in.axial_variance;
  const Floats chi2 = square(r.radial) / radial + square(r.axial) / axial;
  const Floats rise = second.z - first.z;
  const Floats further =
      s.disc ? ((e.helix.t > 0) == -int(outward) ? rise : -rise)
             : 0.5f * in.inverse_r *
                   (square(second.x) + square(second.y) - square(first.x) - square(first.y));
  const Ints mated =
      (other > 0) & (chi2 < tuning::kOverlapGate) & (abs(further) > kSensorSpacingMm);
  link.slot = mated & (further < 0) ? other : own;
  link.mate = mated & (further < 0 ? own : other);
  return link;
}

/// A bundle where it meets the next layer, before it has looked at the hits.
struct Arrival {
  Estimate estimate;
  Incidence in;
  Ints going, expected;
};

/// A search for the hits near a bundle.
struct Query {
  Helix helix;
  Floats radial_weight, axial_weight;
  Floats chance;
};

struct Match {
  Ints slot, runner_up;
  Floats score;  ///< far below a hole's if there is no hit
  Floats slide;
};

/// Stereo layers take two queries a bundle.
constexpr int kBundleBatch = HitScanner::kVectors / 2;

struct Scratch {
  HitScanner scanner;
  Arrival arrivals[kBundleBatch];
  Query queries[HitScanner::kVectors];
  std::vector<Bundle> bundles;
  std::vector<Link> trail;
};

class Grower {
 public:
  Grower(const Search& search, const Route& route, Scratch& scratch, Worker& found)
      : search_(search),
        index_(search.index),
        geometry_(search.geometry),
        route_(route),
        scratch_(scratch),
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
    follow(route_.inward, false);
    for (auto& b : bundles_) reach_beam(b);
    if (!route_.outward.empty()) {
      pack(bundles_);
      for (auto& b : bundles_) turn_outward(b);
      follow(route_.outward, true);
    }
    for (auto& b : bundles_) judge(b);
    pack(bundles_);
    for (const auto& b : bundles_) report(b);
  }

 private:
  /// Scattering and energy loss on a layer, in the lanes of `mask`.
  void traverse(Bundle& b, const Surface& s, const Incidence& in, Ints mask, bool outward) const {
    Estimate& e = b.estimate;
    const Particle particle(geometry_.uniform_field ? e.helix.k : e.helix.k / b.field, e.helix.t,
                            search_.config.field);
    const Floats x0 =
        look_up(s.x0, bin_on(s, in.v)) * in.inverse_rate * rough_sqrt(particle.secant2());
    const Floats crossed = mask ? at_most(x0, 1) : Floats{};
    e.scatter(particle, crossed * particle.scattering(tuning::kScatterMass));
    // A pion's loss is expected, and a heavier particle's is allowed for.
    constexpr float kGramsPerX0 = 30;
    const Floats loss = at_most(crossed * kGramsPerX0 * particle.loss(kPionMass), 0.1f);
    const Floats doubt = at_most(loss * particle.inverse_beta2(tuning::kScatterMass), 0.2f);
    e.scale_curvature(outward ? 1 + loss : 1 - loss);
    e.c.kk += square(e.helix.k) *
              (square(doubt) + (mask ? splat(square(tuning::kFieldNoise)) : Floats{}));
  }

  /// Take the curvature for the field half way to `z`.
  void enter_field(Bundle& b, Floats z) const {
    const Floats field = bending(geometry_, 0.5f * (b.estimate.helix.z + z));
    const Floats change = field / b.field;
    b.estimate.scale_curvature(change);
    b.estimate.c.kk += field_doubt(b.estimate.helix.k / field, field, change);
    b.field = field;
  }

  void record(Bundle& b, Ints mask, int layer, Link link) {
    link.previous = b.trail;
    link.layer = layer;
    b.trail = mask ? int(trail_.size()) * kLanes + lane_numbers() : b.trail;
    trail_.push_back(link);
    b.layer = mask ? splat(layer) : b.layer;
    b.hits -= mask;
  }

  /// A hit of the trial helix with its mate. `h` passes through it, going outward.
  Link trial_hit(const Helix& h, Ints slots, int layer, Ints lanes) {
    const Surface& s = geometry_.surfaces[layer];
    const Incidence in = incidence(h, s);
    Estimate e = Estimate::on_hit(h, in, Floats{});
    // A chord gives the direction to about one scattering angle, which goes with the curvature.
    e.c.pp = square(2e-3f + 6 * abs(h.k));
    e.c.tt = e.c.pp * (1 + h.t * h.t);
    const Floats ahead2 = square(s.half_depth * in.inverse_rate);
    Target at = target(h, in, e.c.vv + ahead2 * e.c.pp, e.c.zz + ahead2 * e.c.tt);
    scratch_.scanner.begin(index_, layer);
    Incidence off_centre = in;
    off_centre.slope *= 2;  // the hit is not at the layer's middle, so its mate may be twice as far
    ask(0, s, layer, h, at, off_centre, lanes, tuning::kOverlapGate);
    answer(1, tuning::kOverlapGate);
    const Nearest near = scratch_.scanner.nearest(0);
    Link link = with_mate(index_, s, e, in, slots, near.runner_up, Floats{}, true);
    link.layer = layer;
    return link;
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
    const Helix h = Chord(from, to).helix(from, k, false);
    b.estimate = Estimate::on_hit(h, incidence(h, geometry_.surfaces[layer]), variance);
    b.field = bending(geometry_, to.z);
  }

  /// Whether the curvature may yet turn out to be one that the pass looks for.
  Ints stiff_enough(const Bundle& b) const {
    const Floats excess = abs(b.estimate.helix.k) - abs(b.field) * (search_.pass.max_curvature *
                                                                    (1 + tuning::kCurvatureSlack));
    return excess * abs(excess) < 9 * b.estimate.c.kk;
  }

  Bundle start(std::span<const Trial> trials, int third_layer) {
    const int count = int(std::min<std::size_t>(trials.size(), kLanes));
    const Ints valid = lane_numbers() < count;
    const Ints at = (valid & lane_numbers()) * int(sizeof(Trial) / 4);
    Bundle b{};
    b.third = gather(&trials[0].third, at);
    b.layer = b.third_layer = splat(third_layer);
    b.hits = splat(3);
    b.alive = valid;
    b.anchor = gather(&trials[0].anchor, at);
    b.partner = gather(&trials[0].partner, at);
    b.score = gather(&trials[0].score, at) + (route_.skips ? tuning::kHoleScore : 0);
    b.holes = splat(int(route_.skips));
    b.trail = splat(-1);
    const Position outer = position(index_, b.anchor), middle = position(index_, b.partner);
    const Position inner = position(index_, b.third);
    const float most = 2 * search_.pass.max_curvature;
    const Floats k = clamp(curvature_through(outer, middle, inner), -most, most);
    place(b, outer, middle, route_.anchor, k, unknown_variance(k));
    take(b, middle, route_.partner, false);
    b.chi2 = take(b, inner, third_layer, false);
    b.alive &= stiff_enough(b) & (b.chi2 < tuning::kGate);
    return b;
  }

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
    scratch_.queries[query] = {h, 1 / at.radial_variance, 1 / at.axial_variance,
                               chance(index_.layers[layer], s, at, in)};
    scratch_.scanner.add(query, window_around(s, at, in, gate), lanes);
  }

  void answer(int queries, float gate) {
    scratch_.scanner.run(found_.capped);
    scratch_.scanner.rank(queries, gate, [&](int owner, std::int32_t slot) {
      const Query& q = scratch_.queries[owner / kLanes];
      const int i = owner % kLanes;
      const auto r = unravel(lane_of(q.helix, i), index_.hits[slot]);
      return square(r.radial) * q.radial_weight[i] + square(r.axial) * q.axial_weight[i];
    });
  }

  Match match(int query, Floats slide) const {
    const Nearest hit = scratch_.scanner.nearest(query);
    const Floats score = hit_score(scratch_.queries[query].chance, hit.chi2);
    return {hit.slot, hit.runner_up, hit.slot > 0 ? score : splat(-100.f), slide};
  }

  static Floats slide_on(const Surface& s, const Incidence& in) {
    return clamp(s.stereo_shift * in.slope, -kMaxSlideMm, kMaxSlideMm);
  }

  /// Cross a layer, and take the nearest hit there or count a hole.
  void cross(std::span<Bundle> bundles, int layer, bool outward) {
    const Surface& s = geometry_.surfaces[layer];
    // A stereo point may or may not have slid, depending on how it was made: look at both places.
    const int places = s.stereo_shift == 0 ? 1 : 2;
    Bundle* arrived[kBundleBatch];
    int count = 0;
    scratch_.scanner.begin(index_, layer);
    for (Bundle& b : bundles) {
      Arrival& a = scratch_.arrivals[count];
      if (!arrive(b, layer, outward, a)) continue;
      Helix h = a.estimate.helix;
      const Covariance& c = a.estimate.c;
      const Target at = target(h, a.in, c.vv, c.zz);
      const Coverage covered = coverage(s, at, a.in);
      a.going &= covered.near;
      if (!bits(a.going)) continue;
      // Where a chance hit is as likely as the track's own, there is nothing to learn.
      const Ints telling =
          a.going & (chance(index_.layers[layer], s, at, a.in) < tuning::kMaxChance);
      a.expected = telling & covered.inside;
      ask(count * places, s, layer, h, at, a.in, telling, tuning::kGate);
      if (places == 2) {
        const Floats slide = slide_on(s, a.in);
        const Position there = slid({h.x, h.y, h.z}, slide, s);
        Incidence widened = allow_for_slide(a.in, h, slide, s);
        h.x = there.x, h.y = there.y, h.z = there.z, widened.r = radius(there);
        ask(count * places + 1, s, layer, h, target(h, widened, c.vv, c.zz), widened, telling,
            tuning::kGate);
      }
      arrived[count++] = &b;
    }
    if (count == 0) return;
    answer(count * places, tuning::kGate);
    for (int i = 0; i < count; ++i) {
      Arrival& a = scratch_.arrivals[i];
      Match hit = match(i * places, Floats{});
      if (places == 2) {
        const Match other = match(i * places + 1, slide_on(s, a.in));
        assign_where(other.score > hit.score, hit, other);
      }
      absorb(*arrived[i], a, hit, layer, outward);
    }
  }

  bool arrive(Bundle& b, int layer, bool outward, Arrival& a) const {
    const Surface& s = geometry_.surfaces[layer];
    Ints going = b.alive & (b.missed < kMaxMissed) & (outward ? b.layer < layer : b.layer > layer);
    if (!bits(going)) return false;
    Floats reach = reach_to(b.estimate.helix, s, outward, going);
    if (!geometry_.uniform_field) {
      enter_field(b, b.estimate.helix.z + b.estimate.helix.t * reach);
      reach = reach_to(b.estimate.helix, s, outward, going);
    }
    a.estimate = b.estimate.after(step_by(b.estimate.helix.k, reach));
    a.in = incidence(a.estimate.helix, s, s.disc ? radius(a.estimate.helix) : splat(s.position));
    // A disc beyond the beam is not on the way in.
    a.going = outward ? going : going & (a.in.outward < 0);
    return true;
  }

  void absorb(Bundle& b, Arrival& a, const Match& hit, int layer, bool outward) {
    const Surface& s = geometry_.surfaces[layer];
    Estimate& e = a.estimate;
    const Incidence& in = a.in;
    const Floats score = hit.score, slide = hit.slide;
    const Ints expected = a.expected;
    const Ints taken = (score > (expected ? splat(tuning::kHoleScore / 2) : Floats{}));
    if (bits(taken)) {
      Position at = position(index_, hit.slot);
      if (s.stereo) at = slid(at, -slide, s);
      Residual r = unravel(e.helix, at);
      r = {taken ? r.radial : Floats{}, taken ? r.axial : Floats{}, taken ? r.ahead : Floats{}};
      // A lane without a hit is updated by one that weighs nothing.
      Incidence weighed = s.stereo ? allow_for_slide(in, e.helix, slide, s) : in;
      weighed.radial_variance = taken ? weighed.radial_variance : splat(1e20f);
      weighed.axial_variance = taken ? weighed.axial_variance : splat(1e20f);
      b.chi2 += e.update(r, weighed);
      record(b, taken, layer,
             with_mate(index_, s, e, weighed, hit.slot, taken & hit.runner_up, slide, outward));
    }
    assign_where(a.going, b.estimate, e);
    traverse(b, s, in, a.going, outward);

    // Stereo points need two strips, and are often missing.
    const Ints hole = s.stereo ? Ints{} : expected & ~taken;
    b.score += taken ? score + b.pending : Floats{};
    b.holes += taken & b.missed;
    b.pending = taken ? Floats{} : hole ? b.pending + tuning::kHoleScore : b.pending;
    b.missed = ~taken & (b.missed - hole);
    b.alive &= stiff_enough(b);
    const Ints ended = b.missed >= kMaxMissed;
    if (outward) {
      b.alive &= ~ended | (b.score + tuning::kStopScore > least_score(b));
    } else if (!search_.pass.displaced) {
      b.alive &=
          (~ended | (b.score > tuning::kSureScore)) & (b.score + b.pending > tuning::kDropScore);
    }
  }

  void follow(std::span<const int> layers, bool outward) {
    for (int layer : layers) {
      if (!search_.present[layer]) continue;
      pack(bundles_);
      for (std::span rest(bundles_); !rest.empty();) {
        const std::size_t count = std::min<std::size_t>(kBundleBatch, rest.size());
        cross(rest.first(count), layer, outward);
        rest = rest.subspan(count);
      }
    }
  }

  /// The end of the inward leg.
  void reach_beam(Bundle& b) const {
    const Pass& pass = search_.pass;
    const auto& config = search_.config;
    if (!geometry_.uniform_field) enter_field(b, splat(config.beam_z));
    const Helix& last = b.estimate.helix;
    const auto [h, c] = b.estimate.after(
        step_by(last.k, reach_to(last, splat(config.beam_x), splat(config.beam_y))));
    const Floats d0 = impact(h, config.beam_x, config.beam_y);
    b.alive &= abs(d0) < pass.max_d0 + 3 * sqrt(c.vv);
    b.alive &= abs(h.z - config.beam_z) < pass.max_z0 + 3 * sqrt(c.zz);
    if (!pass.displaced) {
      // Most tracks come from the beam line itself, and chance ones from anywhere within the limit.
      const Floats variance = c.vv + square(tuning::kBeamWidth);
      const Floats on_beam =
          0.5f * rough_log(1 + square(pass.max_d0) / variance) - misfit(square(d0) / variance);
      b.score += at_least(on_beam, tuning::kOffBeamScore) + b.pending;
    }
    b.holes += std::exchange(b.missed, Ints{});
    b.pending = Floats{};
    b.perigee = {
        -h.k / b.field, c.kk / square(b.field), d0, h.z, atan2(-h.sin_phi, -h.cos_phi), -h.t,
        b.trail};
    b.trail = splat(-1);
  }

  /// Start again from the partner and the anchor, with the curvature of the inward leg.
  void turn_outward(Bundle& b) const {
    const Position middle = position(index_, b.partner), outer = position(index_, b.anchor);
    const Floats k = b.perigee.k, field = bending(geometry_, outer.z);
    // That curvature has seen these two hits already, and has changed on the way.
    place(b, middle, outer, route_.partner, k * field,
          2 * b.perigee.k_variance + square(0.02f * k));
    take(b, outer, route_.anchor, true);
    b.layer = splat(route_.anchor);
  }

  /// A track that is short because few layers were given cannot score much.
  Floats least_score(const Bundle& b) const {
    if (search_.pass.displaced) return splat(tuning::kMinDisplacedScore);
    const Floats beyond_three = to_floats(b.hits + b.missed - 3);
    return at_most(tuning::kMinTripletScore + tuning::kScorePerLayer * beyond_three,
                   tuning::kMinScore);
  }

  void judge(Bundle& b) const {
    b.score += at_least(b.pending, tuning::kStopScore);
    b.alive &= b.score > least_score(b);
    if (route_.outward.empty()) return;
    // The outward leg's curvature is after more loss of energy, so it must be much better known.
    const Floats variance = b.estimate.c.kk / square(b.field);
    const Ints better = 4 * variance < b.perigee.k_variance;
    b.perigee.k = better ? b.estimate.helix.k / b.field : b.perigee.k;
    b.perigee.k_variance = better ? variance : b.perigee.k_variance;
  }

  void report(const Bundle& b) {
    const auto& p = b.perigee;
    const Position outer = position(index_, b.anchor), middle = position(index_, b.partner);
    const Position inner = position(index_, b.third);
    const Chord chord(middle, outer);
    const Link anchor = trial_hit(chord.helix(outer, p.k, true), b.anchor, route_.anchor, b.alive);
    const Link partner =
        trial_hit(chord.helix(middle, p.k, false), b.partner, route_.partner, b.alive);
    const Ints whole = (b.holes + b.missed == 0) & -int(!search_.pass.displaced);
    const Ints sure =
        b.score > (whole ? splat(tuning::kSureWholeScore) : splat(tuning::kSureScore));
    const Floats k_error = sqrt(p.k_variance);
    for (int layer : route_.thirds) {
      const Ints lanes = b.alive & (b.third_layer == layer);
      if (!bits(lanes)) continue;
      const Link third =
          trial_hit(Chord(inner, middle).helix(inner, p.k, false), b.third, layer, lanes);
      for_each_bit(bits(lanes), [&](int i) {
        auto& hits = found_.hits;
        const auto begin = std::int32_t(hits.size());
        hits.resize(begin + 2 * b.hits[i]);
        TrackHit* out = retrace(p.trail[i], false, &hits[begin]);
        for (const Link* link : {&third, &partner, &anchor}) out = write(*link, i, out);
        out = retrace(b.trail[i], true, out);
        const auto count = std::int32_t(out - &hits[begin]);
        hits.resize(begin + count);
        found_.candidates.push_back({b.score[i], sure[i] != 0, begin, count, b.hits[i], b.holes[i],
                                     p.k[i], k_error[i], p.d0[i], p.z0[i], p.phi[i], p.t[i],
                                     b.chi2[i]});
      });
    }
  }

  /// Needs room for two hits.
  static TrackHit* write(const Link& link, int lane, TrackHit* out) {
    out[0] = {link.slot[lane], link.layer, link.slide[lane]};
    out[1] = {link.mate[lane], link.layer, link.slide[lane]};
    return out + 1 + (link.mate[lane] > 0);
  }

  /// Write the hits of a trail inside out. It leads back from the last hit that was taken.
  TrackHit* retrace(int at, bool outward, TrackHit* out) const {
    while (at >= 0) {
      const Link& link = trail_[at / kLanes];
      const int lane = at % kLanes;
      at = link.previous[lane];
      if (outward) return write(link, lane, retrace(at, true, out));
      out = write(link, lane, out);
    }
    return out;
  }

  const Search& search_;
  const HitIndex& index_;
  const Geometry& geometry_;
  const Route& route_;
  Scratch& scratch_;
  std::vector<Bundle>& bundles_;
  std::vector<Link>& trail_;
  Worker& found_;
};

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {

template <>
void grow_peaks<UNHELIX_ISA::kIsa>(const Search& search, const Route& route, Worker& worker) {
  auto& scratch = worker.growth_scratch.as<UNHELIX_ISA::Scratch>();
  UNHELIX_ISA::Grower(search, route, scratch, worker).run(worker.trials);
}

}  // namespace unhelix
