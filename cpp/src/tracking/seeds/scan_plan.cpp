// Planning the scan. Finer bins cost more trials, and coarser ones more chance peaks. Every size is
// chosen to make the sum least, and a cell is left out if its tracks are not worth that sum.
#include "tracking/seeds/scan_plan.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

#include "tracking/seeds/scan_tuning.hpp"
#include "tracking/seeds/scan_vote.hpp"
#include "unhelix/interrupt.hpp"

namespace unhelix {
namespace {

constexpr float kTurn = 2 * std::numbers::pi_v<float>;
/// Sizes are chosen for ranges of eta that are this wide, out to |eta| = 6.5.
constexpr float kRangeEta = 0.25f;
constexpr int kRanges = 52;
/// The choices of the blocks in a ring, and of the cells across a range of eta.
constexpr std::array kBlocks{1, 2, 3, 4, 6, 8, 12, 16, 24};
constexpr std::array kEtaCells{4, 6, 8, 10, 12, 16, 20, 25, 32, 48, 64};
/// The most cells of one task, which lets threads share the work.
constexpr std::uint32_t kCellsPerZone = 1024;
constexpr int kMaxRows = 8192;

float first_eta(int range) { return kRangeEta * float(range - kRanges / 2); }

/// The nearest power of `base`.
float rounded(float value, float base) {
  return std::pow(base, std::round(std::log(value) / std::log(base)));
}

/// How the iteration's tracks are shared among the helices.
class Population {
 public:
  explicit Population(const Search& search) : iteration_(search.iteration) {
    std::vector<Crossing> path;
    float etas = 0;
    for (int range = 0; range < kRanges; ++range) {
      const float eta = first_eta(range) + kRangeEta / 2;
      search.geometry.crossings({1e-7, 0, search.config.beam_z, std::sinh(eta)}, path);
      if (path.size() >= 3) etas += kRangeEta * relative(0, 0, eta);
    }
    length = integral(-iteration_.max_z0, iteration_.max_z0,
                      [&](float z0) { return relative(0, z0, 0); });
    volume_ = std::max(etas, kRangeEta) * length + 1e-6f;
  }

  /// The share of the tracks per unit of eta and mm of z0.
  float density(float z0, float eta) const { return relative(0, z0, eta) / volume_; }

  /// The share of the tracks in a band, without its mirror image.
  float share(const HelixRange& range) const {
    const auto stiffer = [&](float bend) {
      const float k = HelixRange{bend, range.lean, 0, 0, false}.curvature();
      const float low = iteration_.min_curvature, high = iteration_.max_curvature;
      const float part = std::clamp((std::abs(k) - low) / (high - low + 1e-12f), 0.f, 1.f);
      const float knee = tuning::kStiffShare;
      return std::copysign(
                 iteration_.from_beam ? part : std::log1p(part / knee) / std::log1p(1 / knee), k) /
             2;
    };
    const float bends =
        stiffer(range.bend + range.bend_reach) - stiffer(range.bend - range.bend_reach);
    if (range.lean_reach == 0) return bends;
    const auto by_d0 = [&](float d0) { return relative(std::abs(d0), 0, 0); };
    return bends * integral(range.lean - range.lean_reach, range.lean + range.lean_reach, by_d0) /
           (2 * integral(0, iteration_.max_d0, by_d0));
  }

  float length = 0;  ///< The tracks would fill this many mm of z0 at their greatest density.

 private:
  float relative(float d0, float z0, float eta) const {
    return iteration_.abundance(d0, z0, eta) / iteration_.abundance(0, 0, 0);
  }

  static float integral(float low, float high, auto&& function) {
    constexpr int kPoints = 32;
    const float step = (high - low) / kPoints;
    float sum = 0;
    for (int i = 0; i < kPoints; ++i) sum += function(low + (float(i) + 0.5f) * step);
    return sum * step;
  }

  const Iteration& iteration_;
  float volume_;
};

/// The best way to scan one cell.
struct Terms {
  int bends, leans;
  unsigned optional = 0;  ///< A bit for each voter.
  float cost;             ///< The time that it takes, and the worth of the tracks that it misses.
};

/// The sizes that suit a band.
struct Design {
  HelixRange range;
  int bins = 0;
  std::array<CellSize, kRanges> sizes{};  ///< `eta` is 0 for a range that is left out.
  float profit = 0;  ///< The worth of the tracks that it finds, less the time that it takes.
};

class StepPlanner {
 public:
  /// `worth` is the time that all the iteration's tracks are worth, in ns.
  StepPlanner(const Search& search, const ScanConditions& conditions, float worth)
      : search_(search),
        iteration_(search.iteration),
        conditions_(conditions),
        step_(conditions.step),
        population_(search),
        worth_(worth * std::min(step_.share + tuning::kTwoHolesWeight / 2 * conditions.hole_rate *
                                                  conditions.hole_rate,
                                1.f)),
        essential_(step_.first() && iteration_.from_beam) {}

  /// All of the iteration's helices as one band.
  HelixRange whole() const {
    const float lean = step_.off_beam ? iteration_.max_d0 : 0;
    // A circle around the beam bends more than its curvature tells.
    const float most =
        0.5f * iteration_.max_curvature / std::max(1 - iteration_.max_curvature * lean, 0.7f);
    const float least = 0.5f * iteration_.min_curvature;
    if (least == 0) return {0, 0, most, lean, false};
    return {(least + most) / 2, 0, (most - least) / 2, lean, true};
  }

  Design design(const HelixRange& range) const {
    check_interrupt();
    Voting voting(search_, conditions_, range);
    const float length = essential_ ? 2 * iteration_.max_z0 : population_.length;
    const float band_worth = worth_ * population_.share(range);
    std::array<Design, kBlocks.size()> designs;
    for (int r = 0; r < kRanges; ++r) {
      const auto vote = typical_vote(voting, r);
      if (!vote) continue;
      const float worth = band_worth * population_.density(0, first_eta(r) + kRangeEta / 2) *
                          population_.length * kRangeEta;
      std::array<CellSize, kEtaCells.size()> sizes;
      std::array<Reaches, kEtaCells.size()> etas;
      for (std::size_t e = 0; e < kEtaCells.size(); ++e) {
        sizes[e] = vote->cell_size(kRangeEta / float(kEtaCells[e]));
        sizes[e].z0 = std::min(sizes[e].z0, 2 * iteration_.max_z0 + 1e-3f);
        etas[e] = eta_reaches(*vote, sizes[e]);
      }
      for (std::size_t b = 0; b < kBlocks.size(); ++b) {
        const int bins = kBlocks[b] * kBinsPerBlock;
        const Reaches phis = phi_reaches(*vote, bins);
        float best = essential_ ? -HUGE_VALF : 0;
        for (std::size_t e = 0; e < kEtaCells.size(); ++e) {
          const float cells = float(kEtaCells[e]) * std::max(length / sizes[e].z0, 1.f);
          const float profit =
              worth - cells * terms(*vote, range, bins, phis, etas[e], worth / cells).cost;
          if (profit > best) best = profit, designs[b].sizes[r] = sizes[e];
        }
        designs[b].bins = bins;
        if (designs[b].sizes[r].eta > 0) designs[b].profit += best;
      }
    }
    Design best = *std::ranges::max_element(designs, {}, &Design::profit);
    best.range = range;
    best.profit = (best.profit - unraveling_cost()) * (range.mirrored ? 2.f : 1.f);
    if (!essential_ && best.profit < 0) best.profit = 0, best.bins = 0;
    return best;
  }

  /// Halve a band for as long as its narrower windows pay for unraveling the hits once more.
  void divide(const Design& band, ScanPlan& plan) const {
    // Within a wider band than this, the tracks do not even cross the same layers.
    const bool too_wide = band.range.lean_reach > search_.geometry.r_max / 32;
    std::vector<Design> best;
    float most = too_wide ? -HUGE_VALF : band.profit;
    for (const bool in_lean : {true, false}) {
      if (in_lean ? band.range.lean_reach == 0 : too_wide) continue;
      std::vector<Design> halves;
      float profit = 0;
      for (const HelixRange& half : halved(band.range, in_lean)) {
        profit += halves.emplace_back(design(half)).profit;
      }
      if (profit > most) most = profit, best = std::move(halves);
    }
    for (const Design& half : best) divide(half, plan);
    if (!best.empty() || band.bins == 0) return;
    if (ScanBand laid = lay_out(band); !laid.cells.empty()) plan.push_back(std::move(laid));
  }

 private:
  using Reaches = std::array<float, kMaxVoters>;

  /// A voter's window, before the rows are known.
  struct Window {
    float eta, eta_reach, phi_reach;
  };

  static std::vector<HelixRange> halved(HelixRange range, bool in_lean) {
    float& centre = in_lean ? range.lean : range.bend;
    const float reach = (in_lean ? range.lean_reach : range.bend_reach) /= 2;
    centre += reach;
    if (!std::exchange(range.mirrored, true)) return {range};
    const HelixRange upper = range;
    centre -= 2 * reach;
    return {range, upper};
  }

  float unraveling_cost() const {
    float area = 0;
    for (const Surface& s : search_.geometry.surfaces) area += kTurn * s.eta_span;
    return tuning::kHitCost * conditions_.occupancy * area + 200 * tuning::kCellCost;
  }

  /// The vote in the middle of a range of eta, or else anywhere in it.
  std::optional<Vote> typical_vote(Voting& voting, int range) const {
    for (const float z0 : {0.25f, -0.25f, 1.f, -1.f}) {
      for (const float eta : {0.5f, 0.f, 1.f}) {
        const auto vote = voting.at(first_eta(range) + eta * kRangeEta,
                                    search_.config.beam_z + z0 * iteration_.max_z0, {0, 0, 1});
        if (vote || iteration_.starts_late) return vote;
      }
    }
    return {};
  }

  static Reaches eta_reaches(const Vote& vote, const CellSize& size) {
    Reaches reaches{};
    for (int i = 0; i < vote.count; ++i) reaches[i] = vote.eta_reach(vote.sights[i], size);
    return reaches;
  }

  static Reaches phi_reaches(const Vote& vote, int bins) {
    Reaches reaches{};
    for (int i = 0; i < vote.count; ++i) reaches[i] = phi_reach(vote.sights[i], bins);
    return reaches;
  }

  Terms terms(const Vote& vote, const HelixRange& range, int bins, const Reaches& phis,
              const Reaches& etas, float worth) const {
    const float step = tuning::kStepsPerReach * *std::min_element(&phis[0], &phis[0] + vote.count);
    const auto trials_over = [&](float turn, int most) {
      return int(std::min(2 * turn / step + 1, float(most)));
    };
    Terms t;
    t.bends = trials_over(range.bend_reach * vote.bend_lever, kMaxTrials);
    t.leans = trials_over(range.lean_reach * vote.lean_lever, kMaxTrials / t.bends);
    const float trials = float(t.bends * t.leans);
    Reaches filled;
    float peaks = trials * float(bins);
    for (int i = 0; i < vote.count; ++i) {
      filled[i] = conditions_.occupancy * 2 * etas[i] * (2 * phis[i] + kTurn / float(bins));
      peaks *= filled[i];
    }
    const float peak_cost = iteration_.starts_late ? tuning::kFarPeakCost : tuning::kPeakCost;
    t.cost = tuning::kCellCost + peaks * peak_cost +
             tuning::kBinCost * float(bins * vote.count) * (trials + 2 * tuning::kRowsPerWindow);
    float kept = worth;
    for (int i = 0; i < vote.count; ++i) {
      const Sight& s = vote.sights[i];
      const float lost = kept * std::min(s.miss_rate, 1.f), more = peak_cost * peaks / filled[i];
      const bool optional = vote.seeding - s.seeds >= 3 && more < lost;
      t.optional |= unsigned(optional) << i;
      t.cost += optional ? more : lost;
      kept -= optional ? 0 : lost;
    }
    return t;
  }

  ScanBand lay_out(const Design& design) const {
    ScanBand band{design.range, design.bins, {}, {}, {}, {}};
    Voting voting(search_, conditions_, band);
    std::vector<Window> windows;
    const float max_z0 = iteration_.max_z0, band_worth = worth_ * population_.share(band);
    const auto slabs_in = [&](int r) {
      if (r < 0 || r >= kRanges || design.sizes[r].eta == 0) return 0;
      return int(rounded(2 * max_z0 / design.sizes[r].z0 + 0.5f, 1.3f) + 0.5f);
    };
    for (int r = 0; r < kRanges; ++r) {
      const int slabs = slabs_in(r);
      if (slabs == 0) continue;
      check_interrupt();
      // Cells are sheared, so two ranges leave gaps between them unless they are cut alike in z0.
      CellSize size = design.sizes[r];
      const float low = first_eta(r) - (slabs_in(r - 1) != slabs ? size.eta / 2 : 0);
      const float high = first_eta(r + 1) + (slabs_in(r + 1) != slabs ? size.eta / 2 : 0);
      const int steps = int((high - low) / size.eta + 0.6f);
      size.eta = (high - low) / float(steps), size.z0 = 2 * max_z0 / float(slabs);
      const auto begin = std::uint32_t(band.cells.size());
      LayerSet crossed;
      for (int slab = 0; slab < slabs; ++slab) {
        const float z0 = (float(slab) + 0.5f) * size.z0 - max_z0;
        const float worth =
            band_worth * population_.density(z0, (low + high) / 2) * size.eta * (size.z0 + 1e-6f);
        for (int i = 0; i < steps; ++i) {
          const auto vote =
              voting.at(low + (float(i) + 0.5f) * size.eta, search_.config.beam_z + z0, size);
          voting.note_crossed(crossed);
          if (vote) add_cell(*vote, size, worth, band, windows);
        }
      }
      for (const float eta : {low, high}) {
        for (const float z0 : {-max_z0, max_z0}) {
          voting.at(eta, search_.config.beam_z + z0, size);
          voting.note_crossed(crossed);
        }
      }
      add_zones(begin, crossed, low + high > 0, band);
    }
    cut_rows(windows, band);
    return band;
  }

  void add_cell(const Vote& vote, const CellSize& size, float worth, ScanBand& band,
                std::vector<Window>& windows) const {
    const Reaches phis = phi_reaches(vote, band.bins), etas = eta_reaches(vote, size);
    const Terms t = terms(vote, band, band.bins, phis, etas, worth);
    if (!essential_ && t.cost >= worth) return;
    band.cells.push_back({std::uint32_t(band.voters.size()), std::uint16_t(t.bends),
                          std::uint16_t(t.leans), std::uint8_t(vote.count)});
    std::array<int, kMaxVoters> order{0, 1, 2, 3, 4, 5, 6, 7};
    // Inner layers are the finest, so their seeds reject most chance peaks. But a track that starts
    // late may lack them.
    const auto rank = [&](int i) {
      return std::pair(!vote.sights[i].seeds, iteration_.starts_late ? -i : i);
    };
    std::ranges::sort(std::span(order).first(vote.count), {}, rank);
    for (const int i : std::span(order).first(vote.count)) {
      const Sight& s = vote.sights[i];
      band.voters.push_back({s.per_bend, s.per_lean, 0, 0, std::uint8_t(s.crossing.surface),
                             bool(t.optional >> i & 1)});
      windows.push_back({s.eta, etas[i], phis[i]});
    }
  }

  /// Share the cells from `begin` on among zones.
  void add_zones(std::uint32_t begin, const LayerSet& crossed, bool forward, ScanBand& band) const {
    std::vector<int> layers;
    std::ranges::copy_if(search_.geometry.order[forward], std::back_inserter(layers),
                         [&](int layer) { return crossed[layer]; });
    for (const auto end = std::uint32_t(band.cells.size()); begin < end; begin += kCellsPerZone) {
      band.zones.push_back({begin, std::min(begin + kCellsPerZone, end), layers});
    }
  }

  /// Give each layer rows that are a few to a window, and each voter its rows.
  void cut_rows(const std::vector<Window>& windows, ScanBand& band) const {
    struct Span {
      float low = HUGE_VALF, high = -HUGE_VALF;
      double per_eta = 0, windows = 0;
    };
    std::vector<Span> spans(search_.geometry.surfaces.size());
    for (std::size_t i = 0; i < windows.size(); ++i) {
      const Window& w = windows[i];
      Span& span = spans[band.voters[i].layer];
      span.low = std::min(span.low, w.eta - w.eta_reach);
      span.high = std::max(span.high, w.eta + w.eta_reach);
      span.per_eta += tuning::kRowsPerWindow / (2 * w.eta_reach), span.windows += 1;
    }
    for (const Span& span : spans) {
      Rows& rows = band.rows.emplace_back();
      if (span.windows == 0) continue;
      const float width = span.high - span.low;
      rows.count = int(std::min<double>(width * span.per_eta / span.windows + 1, kMaxRows));
      rows.first_eta = span.low, rows.per_eta = float(rows.count) / width;
    }
    for (std::size_t i = 0; i < windows.size(); ++i) {
      const Window& w = windows[i];
      Voter& voter = band.voters[i];
      Rows& rows = band.rows[voter.layer];
      const auto edge = [&](float eta) {
        return int((eta - rows.first_eta) * rows.per_eta + 0.5f);
      };
      const int low = std::min(edge(w.eta - w.eta_reach), rows.count - 1);
      const int end = std::clamp(edge(w.eta + w.eta_reach), low + 1, rows.count);
      voter.low_row = std::uint16_t(low), voter.end_row = std::uint16_t(end);
      for (int part = 32 * low / rows.count; part <= 32 * (end - 1) / rows.count; ++part) {
        rows.reach[part] = std::clamp(w.phi_reach / kTurn, rows.reach[part], 0.1f);
      }
    }
    for (const Cell& cell : band.cells) {
      for (const Voter& voter : band.voters_of(cell).first(std::min<int>(cell.voters, 4))) {
        band.rows[voter.layer].seeds = true;
      }
    }
  }

  const Search& search_;
  const Iteration& iteration_;
  const ScanConditions& conditions_;
  const ScanStep step_;
  const Population population_;
  const float worth_;
  const bool essential_;  ///< No cell of it is left out, whatever it costs.
};

/// The time that an iteration's tracks are worth, in ns. It grows with the least that a scan for
/// prompt tracks can take, so that a crowded event is scanned more slowly, and as thoroughly.
float worth_of(const Search& search, ScanConditions conditions) {
  const Iteration& iteration = search.iteration;
  Iteration prompt = iteration;
  if (!iteration.from_beam) prompt = plan_iterations(search.geometry, search.config).front();
  const Search plain{search.geometry, search.config,  prompt,
                     search.index,    search.sliding, search.hole_score};
  conditions.step = scan_steps(prompt).front();
  const StepPlanner planner(plain, conditions, 0);
  const float least = -planner.design(planner.whole()).profit;
  const float times = iteration.starts_late  ? tuning::kFarWorth
                      : !iteration.from_beam ? tuning::kNearWorth
                      : iteration.soft       ? tuning::kSoftWorth
                                             : tuning::kPromptWorth;
  return times * (least + tuning::kLeastTime);
}

ScanPlan plan_scan(const Search& search, const ScanConditions& conditions) {
  const StepPlanner planner(search, conditions, worth_of(search, conditions));
  ScanPlan plan;
  planner.divide(planner.design(planner.whole()), plan);
  return plan;
}

/// The radius of a helix over the distance of its axis from the beam.
float radius_share(const HelixRange& range) {
  return std::sqrt(std::max(1 - 4 * range.bend * range.lean, 0.1f));
}

}  // namespace

std::vector<ScanStep> scan_steps(const Iteration& iteration) {
  using namespace tuning;
  // The innermost layer is the most crowded, and the one on which a cell's window is widest.
  const ScanStep first{.outermost = false, .skipped = 1, .layers = kFirstVoters, .share = 1};
  const ScanStep inner{
      .outermost = false, .skipped = 1, .layers = kTellingVoters, .share = kInnerStepShare};
  const ScanStep outer{
      .outermost = true, .layers = kTellingVoters, .off_beam = true, .share = kOuterStepShare};
  const ScanStep early{.outermost = false, .layers = kTellingVoters, .share = kShortStepShare};
  if (iteration.from_beam) return {first, inner, outer, early};
  // A free d0 takes one more voter to tell a track from chance.
  const ScanStep far{.outermost = true, .layers = kFirstVoters, .off_beam = true, .share = 1};
  if (iteration.starts_late) return {far};
  ScanStep near = far, near_inner = inner;
  near.layers = kMaxVoters, near_inner.off_beam = true, ++near_inner.layers;
  return {near, near_inner};
}

float HelixRange::curvature() const { return 2 * bend / radius_share(*this); }

float HelixRange::d0() const { return 2 * lean / (1 + radius_share(*this)); }

ScanConditions::ScanConditions(const Search& search, const ScanStep& wanted, const LayerSet& layers)
    : step(wanted),
      present(layers),
      sliding(search.iteration.from_beam ? Sliding::unknown : search.sliding) {
  const HitIndex& index = search.index;
  float neighbours = 0, area = 1e-3f;
  for (std::size_t l = 0; l < index.layers.size(); ++l) {
    neighbours += index.density[l].concentration * float(index.layers[l].size);
    const Surface& s = search.geometry.surfaces[l];
    area += layers[l] ? kTurn * s.eta_span : 0;
    sigmas.push_back({rounded(s.sigma_u + 1e-4f, 1.3f), rounded(s.sigma_v + 1e-4f, 1.3f)});
  }
  occupancy = rounded(std::max(neighbours / area, 4.f), 2);
  hole_rate = rounded(std::exp(search.hole_score), 3);
}

std::shared_ptr<const ScanPlan> ScanPlans::get(const Search& search,
                                               const ScanConditions& conditions) {
  constexpr std::size_t kMaxPlans = 256, kMaxKeptVoters = 20'000'000;
  const std::lock_guard lock(mutex_);
  for (const Known& known : known_) {
    if (known.iteration == &search.iteration && known.conditions == conditions) return known.plan;
  }
  if (known_.size() > kMaxPlans || voters_ > kMaxKeptVoters) known_.clear(), voters_ = 0;
  const auto plan = std::make_shared<const ScanPlan>(plan_scan(search, conditions));
  for (const ScanBand& band : *plan) voters_ += band.voters.size();
  known_.push_back({&search.iteration, conditions, plan});
  return plan;
}

}  // namespace unhelix
