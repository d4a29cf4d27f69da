// Trial helices: two hits and the beam region bound a helix, and a third hit confirms it.
#include "../search.hpp"
#include "kalman.hpp"
#include "window.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

constexpr int kPairBatch = 1024;  // small enough to stay in the first-level cache

class TrialFinder {
 public:
  TrialFinder(const Search& search, const Route& route, std::vector<std::vector<Trial>>& trials,
              std::size_t& capped)
      : search_(search),
        index_(search.index),
        route_(route),
        outer_(search.geometry.surfaces[route.anchor]),
        inner_(search.geometry.surfaces[route.partner]),
        max_curvature_(search.pass.max_curvature * (1 + tuning::kPtSlack)),
        trials_(trials),
        capped_(capped) {}

  void run(std::int32_t begin, std::int32_t end) {
    std::int32_t anchors[2 * kLanes] = {};
    int count = 0;
    for (std::int32_t slot = begin; slot < end; slot += kLanes) {
      const Floats z = load(&index_.z[slot]);
      const Ints bin = bin_on(outer_, outer_.disc ? load(&index_.r[slot]) : z);
      const Ints chosen = (splat(std::int32_t(route_.bins)) >> bin & 1) != 0;
      const Bits keep = bits(chosen & (z < HitIndex::kGone)) & first(end - slot);
      count += compress(anchors + count, slot + lane_numbers(), keep);
      if (count >= kLanes) {
        pair_up(load(anchors), kAllLanes);
        store(anchors, load(anchors + kLanes));
        count -= kLanes;
      }
    }
    if (count > 0) pair_up(lane_numbers() < count ? load(anchors) : splat(anchors[0]), first(count));
    confirm_pairs();
  }

 private:
  /// asin for an upper bound on a window, from 0 to 1.
  static Floats wide_asin(Floats h) {
    const Floats sine = at_most(h, 1), sine2 = sine * sine;
    return sine * (1 + sine2 * (0.17f + 0.4f * sine2 * sine2));
  }

  /// Pair each anchor with the partners whose line in (r, z) meets the beam region.
  void pair_up(Ints anchors, Bits lanes) {
    const Pass& pass = search_.pass;
    const Position a = position(index_, anchors);
    const Floats r = sqrt(a.x * a.x + a.y * a.y), z = a.z - search_.config.beam_z;
    const float d0 = pass.max_d0 + std::hypot(search_.config.beam_x, search_.config.beam_y);

    // The least radius of a partner.
    Floats inner_r = splat(inner_.r_min);
    if (inner_.disc) {
      const Floats rise = abs(a.z - inner_.position) + inner_.half_depth;
      inner_r = max(inner_r, r - r * rise / at_least(abs(z) - pass.max_z0, 1));
    }
    inner_r = min(inner_r, r);
    const Floats bend = wide_asin(0.5f * max_curvature_ * r), lean = wide_asin(d0 / inner_r);
    const Floats swing =
        bend - wide_asin(0.5f * max_curvature_ * inner_r) + lean - wide_asin(d0 / r);
    const auto& layer = index_.layers[route_.partner];
    Window window(index_, layer, turns(a.x, a.y), at_least(swing, 0) * (0.5f / kPi) + 1e-4f);
    capped_ += window.cap(layer, tuning::kMaxPartnersScanned, lanes);

    // A path that is not radial is longer than its gain in r, which moves the apparent z0.
    const Floats slant2 = at_most(square(bend) + square(lean), 1.5f);
    const Floats tolerance = pass.max_z0 + 6 * inner_.sigma_v * (inner_.disc ? abs(z) / r : splat(1.f));
    const Floats overshoot = 0.5f * slant2 * (abs(z) + pass.max_z0);
    const Floats centre = search_.config.beam_z - 0.5f * copysign(overshoot, z);
    const Floats half = tolerance + 0.5f * overshoot;
    // |z0 - centre| < half, where z0 = (r z' - z r') / (r - r') for a partner at (r', z').
    const Floats z_weight = r / half, r_weight = (a.z - centre) / half, offset = centre * z_weight;

    const float *partner_r = index_.r.data(), *partner_z = index_.z.data();
    for_each_bit(lanes & bits(window.size > 0), [&](int lane) {
      int count = pairs_;
      const int most = count + tuning::kMaxPairsPerAnchor;
      for_each_chunk(layer, window.begin[lane], window.size[lane], [&](int slot, Bits valid) {
        for (int i = 0; i < HitIndex::kChunk; i += kLanes) {
          const Floats rs = load(partner_r + slot + i), zs = load(partner_z + slot + i);
          const Floats miss = z_weight[lane] * zs - r_weight[lane] * rs - offset[lane];
          const Bits keep = less(abs(miss), r[lane] - rs) & valid >> i;
          store(anchor_ + count, splat(anchors[lane]));
          count += compress(partner_ + count, slot + i + lane_numbers(), keep);
        }
        return count < most;
      });
      capped_ += count >= most;
      pairs_ = count;
      if (pairs_ >= kPairBatch) confirm_pairs();
    });
  }

  void confirm_pairs() {
    if (pairs_ == 0) return;
    store(anchor_ + pairs_, splat(anchor_[0]));
    store(partner_ + pairs_, splat(partner_[0]));
    for (int i = 0; i < pairs_; i += kLanes) {
      confirm(load(anchor_ + i), load(partner_ + i), lane_numbers() < pairs_ - i);
    }
    pairs_ = 0;
  }

  void confirm(Ints anchors, Ints partners, Ints open) {
    const Pass& pass = search_.pass;
    const auto& config = search_.config;
    const Position a = position(index_, anchors), b = position(index_, partners);
    const Position beam{splat(config.beam_x), splat(config.beam_y), Floats{}};

    // The curvatures that both the least pT and the largest impact parameter allow.
    const Floats a2 = square(a.x - beam.x) + square(a.y - beam.y);
    const Floats b2 = square(b.x - beam.x) + square(b.y - beam.y);
    const Floats per_d0 = 2 / sqrt(at_least(a2 * b2, 1));
    const Floats pointing = curvature_through(a, b, beam), leeway = pass.max_d0 * per_d0;
    const Floats low = at_least(pointing - leeway, -max_curvature_);
    const Floats high = at_most(pointing + leeway, max_curvature_);
    open &= low <= high;
    const Floats k = clamp(0.5f * (low + high), -max_curvature_, max_curvature_);
    const Floats k_slack = 0.5f * (high - low);

    Floats arc;
    Helix h = helix_between(a, b, k, true, &arc);
    const Incidence at_b = incidence(h, inner_);
    Helix softest = h;
    softest.k = pass.displaced ? splat(0.7f * max_curvature_) : abs(k) + 0.3f * abs(k_slack);
    const Particle particle(softest, 1 / (kGeVPerTeslaMm * std::abs(config.field)));
    const Floats x0 = gather(inner_.x0.data(), bin_on(inner_, at_b.v)) * at_b.inverse_rate;
    const Floats kink = particle.scattering(tuning::kScatterMass) * x0 * particle.secant2() *
                        sqrt(particle.secant2());
    // Scattering further in spoils the beam constraint, and so does a field that is not uniform.
    Floats k_variance = square(k_slack * (1 / tuning::kTrialSlack)) + 3 * kink * per_d0;
    if (!search_.geometry.uniform_field) {
      const Floats change = bending(search_.geometry, b.z) / bending(search_.geometry, 0.5f * b.z);
      k_variance += square(k * (1 - change));
    }
    const Floats inverse_arc = 1 / arc;

    for (std::size_t i = 0; i < route_.thirds.size() && bits(open); ++i) {
      const Surface& s = search_.geometry.surfaces[route_.thirds[i]];
      const auto& layer = index_.layers[route_.thirds[i]];
      if (layer.size == 0) continue;
      Ints reaches = open;
      const Step step = step_by(k, reach_to(h, s, false, reaches));
      const Helix there = moved(h, step);
      const Incidence in = incidence(there, s);
      const Floats lever = step.arc * inverse_arc, gain = square(lever) + square(1 + lever);
      const Floats scattered = kink * square(step.arc);
      const Floats sagging = 0.5f * step.arc * (step.arc + arc);
      const Prediction p(there, s, in,
                         k_variance * square(sagging) + scattered + gain * at_b.radial_variance,
                         scattered * particle.secant2() + gain * at_b.axial_variance +
                             k_variance * square(sagging * h.t * in.sine));
      const Bits lanes = bits(reaches & p.near);
      if (!lanes) continue;
      const Nearest third = nearest_hits(index_, layer, s, p, in, lanes, tuning::kTrialGate, capped_);
      open &= ~(third.found | (reaches & p.inside));
      if (!bits(third.found)) continue;
      const Floats score = hit_score(layer, s, p, in, third.chi2);
      for_each_bit(bits(third.found), [&](int lane) {
        keep_best({anchors[lane], partners[lane], third.slot[lane], score[lane]}, trials_[i]);
      });
    }
  }

  /// Trials come anchor by anchor, and each anchor keeps its best few.
  static void keep_best(const Trial& trial, std::vector<Trial>& trials) {
    const std::size_t most = std::size_t(tuning::kTrialsPerAnchor);
    if (trials.size() < most || (trials.end() - most)->anchor != trial.anchor) {
      trials.push_back(trial);
      return;
    }
    Trial& worst = *std::ranges::min_element(trials.end() - most, trials.end(), {}, &Trial::score);
    if (trial.score > worst.score) worst = trial;
  }

  static constexpr int kPairRoom = kPairBatch + tuning::kMaxPairsPerAnchor + 2 * HitIndex::kChunk;

  const Search& search_;
  const HitIndex& index_;
  const Route& route_;
  const Surface &outer_, &inner_;
  const float max_curvature_;
  std::vector<std::vector<Trial>>& trials_;
  std::size_t& capped_;
  int pairs_ = 0;
  std::int32_t anchor_[kPairRoom], partner_[kPairRoom];
};

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {

template <>
void find_trials<UNHELIX_ISA::kIsa>(const Search& search, const Route& route, std::int32_t begin,
                                    std::int32_t end, std::vector<std::vector<Trial>>& trials,
                                    std::size_t& capped) {
  if (trials.size() < route.thirds.size()) trials.resize(route.thirds.size());
  for (auto& list : trials) list.clear();
  UNHELIX_ISA::TrialFinder(search, route, trials, capped).run(begin, end);
}

}  // namespace unhelix
