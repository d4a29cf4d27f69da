#include "tracking/seeds/scan_design.hpp"

#include <algorithm>
#include <utility>

#include "tracking/seeds/scan_tuning.hpp"
#include "unhelix/interrupt.hpp"

namespace unhelix {
namespace {

/// The choices of the blocks in a ring, and of the cells across a range of eta.
constexpr std::array kBlocks{1, 2, 3, 4, 6, 8, 12, 16, 24};
constexpr std::array kEtaCells{4, 6, 8, 10, 12, 16, 20, 25, 32, 48, 64};
/// A cap on a plan's size, which only an absurd detector or limit reaches.
constexpr int kMaxHalvings = 9;
/// A beam region counts as at least this long, in mm.
constexpr float kLeastZ0 = 0.1f;

float integral(float low, float high, auto&& function) {
  constexpr int kPoints = 32;
  const float step = (high - low) / kPoints;
  float sum = 0;
  for (int i = 0; i < kPoints; ++i) sum += function(low + (float(i) + 0.5f) * step);
  return sum * step;
}

/// The two halves of a band, or one if the other is its mirror image.
std::vector<HelixRange> halved(HelixRange range, bool in_lean) {
  float& centre = in_lean ? range.lean : range.bend;
  const float reach = (in_lean ? range.lean_reach : range.bend_reach) /= 2;
  centre += reach;
  if (!std::exchange(range.mirrored, true)) return {range};
  const HelixRange upper = range;
  centre -= 2 * reach;
  return {range, upper};
}

}  // namespace

Population::Population(const Search& search)
    : max_z0(std::max(search.iteration.max_z0, kLeastZ0)), iteration_(search.iteration) {
  std::vector<Crossing> path;
  float etas = 0;
  for (int range = 0; range < kRanges; ++range) {
    const float eta = first_eta(range) + kRangeEta / 2;
    search.geometry.crossings({1e-7, 0, search.config.beam_z, std::sinh(eta)}, path);
    if (path.size() >= 3) etas += kRangeEta * relative(0, 0, eta);
  }
  length = integral(-max_z0, max_z0, [&](float z0) { return relative(0, z0, 0); });
  volume_ = std::max(etas, kRangeEta) * length;
}

float Population::share(const HelixRange& range) const {
  const auto stiffer = [&](float bend) {
    const float k = HelixRange{bend, range.lean, 0, 0, false}.curvature();
    const float low = iteration_.min_curvature, high = iteration_.max_curvature;
    const float part = std::clamp((std::abs(k) - low) / (high - low + 1e-12f), 0.f, 1.f);
    const float knee = tuning::kStiffShare;
    return std::copysign(
               iteration_.from_beam ? part : std::log1p(part / knee) / std::log1p(1 / knee), k) /
           2;
  };
  const float bends = range.bend_reach == 0 ? 1
                                            : stiffer(range.bend + range.bend_reach) -
                                                  stiffer(range.bend - range.bend_reach);
  if (range.lean_reach == 0) return bends;
  const auto by_d0 = [&](float d0) { return relative(std::abs(d0), 0, 0); };
  return bends * integral(range.lean - range.lean_reach, range.lean + range.lean_reach, by_d0) /
         (2 * integral(0, iteration_.max_d0, by_d0));
}

float Population::relative(float d0, float z0, float eta) const {
  return iteration_.abundance(d0, z0, eta) / iteration_.abundance(0, 0, 0);
}

Reaches eta_reaches(const Vote& vote, const CellSize& size, bool wide) {
  Reaches reaches{};
  for (int i = 0; i < vote.count; ++i) {
    reaches[i] = vote.eta_reach(vote.sights[i], size) * (wide ? tuning::kWideEta : 1);
  }
  return reaches;
}

Reaches phi_reaches(const Vote& vote, int bins, bool wide) {
  Reaches reaches{};
  for (int i = 0; i < vote.count; ++i) {
    reaches[i] = phi_reach(vote.sights[i], bins) * (wide ? tuning::kWidePhi : 1);
  }
  return reaches;
}

Designer::Designer(const Search& search, const ScanConditions& conditions, float all_worth)
    : population(search),
      // Later steps are also for the tracks with two holes.
      worth(all_worth *
            std::min(conditions.step.share +
                         tuning::kTwoHolesWeight / 2 * conditions.hole_rate * conditions.hole_rate,
                     1.f)),
      essential(conditions.step.first && search.iteration.from_beam),
      search_(search),
      iteration_(search.iteration),
      conditions_(conditions) {}

std::vector<Design> Designer::bands() const {
  std::vector<Design> all;
  divide(design(whole()), 0, all);
  return all;
}

/// All of the iteration's helices as one band.
HelixRange Designer::whole() const {
  const float lean = conditions_.step.off_beam ? iteration_.max_d0 : 0;
  if (search_.geometry.field.none) return {0, 0, 0, lean, false};
  // A circle around the beam bends more than its curvature tells.
  const float most =
      0.5f * iteration_.max_curvature / std::max(1 - iteration_.max_curvature * lean, 0.7f);
  const float least = 0.5f * iteration_.min_curvature;
  if (least == 0) return {0, 0, most, lean, false};
  return {(least + most) / 2, 0, (most - least) / 2, lean, true};
}

Design Designer::design(const HelixRange& range) const {
  check_interrupt();
  std::vector<Design> choices;
  for (const bool wide : {false, true}) {
    for (const int blocks : kBlocks) choices.push_back({range, blocks * kBinsPerBlock, wide});
  }
  Voting voting(search_, conditions_, range);
  const float per_density = worth * population.share(range) * population.length * kRangeEta;
  for (int r = 0; r < kRanges; ++r) {
    if (const auto vote = typical_vote(voting, r)) {
      size_range(*vote, r, per_density * population.density(0, first_eta(r) + kRangeEta / 2),
                 choices);
    }
  }
  Design best = *std::ranges::max_element(choices, {}, &Design::profit);
  best.profit -= tuning::kBandCost;
  for (const Surface& s : search_.geometry.surfaces) {
    best.profit -= tuning::kHitCost * conditions_.occupancy * kTurn * s.eta_span;
  }
  best.profit *= range.mirrored ? 2.f : 1.f;
  if (!essential && best.profit < 0) best.profit = 0, best.bins = 0;
  return best;
}

/// Give each choice of rings the size of cell that is best with it, in one range of eta.
void Designer::size_range(const Vote& vote, int range, float range_worth,
                          std::span<Design> choices) const {
  const float length = essential ? 2 * population.max_z0 : population.length;
  std::array<CellSize, kEtaCells.size()> sizes;
  std::array<std::array<Reaches, 2>, kEtaCells.size()> etas;
  for (std::size_t e = 0; e < kEtaCells.size(); ++e) {
    sizes[e] = vote.cell_size(kRangeEta / float(kEtaCells[e]));
    sizes[e].z0 = std::min(sizes[e].z0, 2 * population.max_z0);
    etas[e] = {eta_reaches(vote, sizes[e], false), eta_reaches(vote, sizes[e], true)};
  }
  for (Design& band : choices) {
    const Reaches phis = phi_reaches(vote, band.bins, band.wide);
    float least = HUGE_VALF;
    for (std::size_t e = 0; e < kEtaCells.size(); ++e) {
      const float cells = float(kEtaCells[e]) * std::max(length / sizes[e].z0, 1.f);
      const float cost =
          cells * terms(vote, band, phis, etas[e][band.wide], range_worth / cells).cost;
      if (cost > 2 * least) break;  // and still finer cells cost still more
      if (cost >= least) continue;
      least = cost, band.sizes[range] = sizes[e], band.least_costs[range] = cost / cells / 2;
    }
    if (essential || least < range_worth) {
      band.profit += range_worth - least;
    } else {
      band.sizes[range] = {};
    }
  }
}

/// Halve a band for as long as its narrower windows pay for unraveling the hits once more.
void Designer::divide(const Design& band, int halvings, std::vector<Design>& bands) const {
  // Within a wider band than this, the tracks do not even cross the same layers.
  const bool too_wide = band.range.lean_reach > search_.geometry.r_max / 32;
  std::vector<Design> best;
  float most = too_wide ? -HUGE_VALF : band.profit;
  for (const bool in_lean : {true, false}) {
    if (halvings == kMaxHalvings) break;
    if (in_lean ? band.range.lean_reach == 0 : too_wide || band.range.bend_reach == 0) continue;
    std::vector<Design> halves;
    float profit = 0;
    for (const HelixRange& half : halved(band.range, in_lean)) {
      profit += halves.emplace_back(design(half)).profit;
    }
    if (profit > most) most = profit, best = std::move(halves);
  }
  for (const Design& half : best) divide(half, halvings + 1, bands);
  if (best.empty() && band.bins > 0) bands.push_back(band);
}

/// The vote in the middle of a range of eta, or else anywhere in it.
std::optional<Vote> Designer::typical_vote(Voting& voting, int range) const {
  for (const float z0 : {0.25f, -0.25f, 1.f, -1.f}) {
    for (const float eta : {0.5f, 0.f, 1.f}) {
      const auto vote = voting.at(first_eta(range) + eta * kRangeEta,
                                  search_.config.beam_z + z0 * iteration_.max_z0, {0, 0, 1});
      if (vote || iteration_.starts_late) return vote;
    }
  }
  return {};
}

Terms Designer::terms(const Vote& vote, const Design& band, const Reaches& phis,
                      const Reaches& etas, float cell_worth) const {
  // Wide windows are to overlap, so their trials are no further apart.
  const float step = tuning::kStepsPerReach * std::ranges::min(std::span(phis).first(vote.count)) /
                     (band.wide ? tuning::kWidePhi : 1);
  const auto trials_over = [&](float turn, int most) {
    return int(std::min(2 * turn / step + 1, float(most)));
  };
  Terms t;
  t.bends = trials_over(band.range.bend_reach * vote.bend_lever, kMaxTrials);
  t.leans = trials_over(band.range.lean_reach * vote.lean_lever, kMaxTrials / t.bends);
  const float trials = float(t.bends * t.leans), bins = float(band.bins);
  Reaches filled;  // the chance hits in one bin
  float peaks = trials * bins;
  for (int i = 0; i < vote.count; ++i) {
    constexpr float kFull = 1e3f;
    filled[i] = std::min(conditions_.occupancy * 2 * etas[i] * (2 * phis[i] + kTurn / bins), kFull);
    peaks *= filled[i];
  }
  const float peak_cost = iteration_.starts_late ? tuning::kFarPeakCost : tuning::kPeakCost;
  const float outside = band.wide ? 0 : tuning::kVoteMissRate;
  // A track in a corner of its cell lies outside several windows at once.
  t.cost = tuning::kCellCost + peaks * peak_cost + tuning::kCornerLoss * outside * cell_worth +
           tuning::kBinCost * bins * float(vote.count) * (trials + 2 * tuning::kRowsPerWindow);
  float kept = cell_worth;
  for (int i = 0; i < vote.count; ++i) {
    const Sight& s = vote.sights[i];
    const float lost = kept * std::min(s.miss_rate + outside, 1.f),
                more = peak_cost * peaks / filled[i];
    const bool optional = s.dispensable && more < lost;
    t.optional |= unsigned(optional) << i;
    t.cost += optional ? more : lost;
    kept -= optional ? 0 : lost;
  }
  return t;
}

}  // namespace unhelix
