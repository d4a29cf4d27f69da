// Laying out the cells and rows of the bands that scan_design.hpp chooses, and keeping the plans.
#include "tracking/seeds/scan_plan.hpp"

#include <algorithm>

#include "tracking/seeds/scan_design.hpp"
#include "tracking/seeds/scan_tuning.hpp"
#include "unhelix/interrupt.hpp"

namespace unhelix {
namespace {

/// The most cells of one task, which lets threads share the work.
constexpr std::uint32_t kCellsPerZone = 1024;
/// Caps on a plan's size, which only an absurd detector or limit reaches.
constexpr int kMaxRows = 8192, kMaxSlabs = 512;
/// Emptier events than this gain nothing from a plan of their own.
constexpr float kLeastOccupancy = 16;

/// The nearest power of `base`.
float rounded(float value, float base) {
  return std::pow(base, std::round(std::log(value) / std::log(base)));
}

class BandLayout {
 public:
  BandLayout(const Search& search, const ScanConditions& conditions, const Designer& designer,
             const Design& design)
      : search_(search),
        designer_(designer),
        design_(design),
        max_z0_(designer.population.max_z0),
        worth_(designer.worth * designer.population.share(design.range)),
        voting_(search, conditions, design.range),
        band_{design.range, design.bins, {}, {}, {}, {}} {}

  ScanBand lay_out() && {
    for (int range = 0; range < kRanges; ++range) {
      check_interrupt();
      if (slabs_in(range) > 0) add_range(range);
    }
    cut_rows();
    return std::move(band_);
  }

 private:
  /// A voter's window, before the rows are known.
  struct Window {
    float eta, eta_reach, phi_reach;
  };

  /// The number of cells along z0. It is rounded so that neighbouring ranges often agree.
  int slabs_in(int range) const {
    if (range < 0 || range >= kRanges || design_.sizes[range].eta == 0) return 0;
    const float slabs = 2 * max_z0_ / design_.sizes[range].z0 + 0.5f;
    return int(rounded(std::clamp<float>(slabs, 1, kMaxSlabs), 1.3f) + 0.5f);
  }

  void add_range(int range) {
    const int slabs = slabs_in(range);
    // Cells are sheared, so two ranges leave gaps between them unless they are cut alike in z0.
    CellSize size = design_.sizes[range];
    const float low = first_eta(range) - (slabs_in(range - 1) != slabs ? size.eta / 2 : 0);
    const float high = first_eta(range + 1) + (slabs_in(range + 1) != slabs ? size.eta / 2 : 0);
    const int steps = int((high - low) / size.eta + 0.6f);
    size.eta = (high - low) / float(steps), size.z0 = 2 * max_z0_ / float(slabs);
    const auto begin = std::uint32_t(band_.cells.size());
    LayerSet crossed;
    const auto vote_at = [&](float eta, float z0) {
      const auto vote = voting_.at(eta, search_.config.beam_z + z0, size);
      voting_.note_crossed(crossed);
      return vote;
    };
    for (int slab = 0; slab < slabs; ++slab) {
      const float z0 = (float(slab) + 0.5f) * size.z0 - max_z0_;
      const float worth =
          worth_ * designer_.population.density(z0, (low + high) / 2) * size.eta * size.z0;
      if (!designer_.essential && worth < design_.least_costs[range]) continue;
      for (int i = 0; i < steps; ++i) {
        if (const auto vote = vote_at(low + (float(i) + 0.5f) * size.eta, z0))
          add_cell(*vote, size, worth);
      }
    }
    for (const float eta : {low, high}) vote_at(eta, -max_z0_), vote_at(eta, max_z0_);
    add_zones(begin, crossed, low + high > 0);
  }

  void add_cell(const Vote& vote, const CellSize& size, float worth) {
    const Reaches phis = phi_reaches(vote, band_.bins, design_.wide),
                  etas = eta_reaches(vote, size, design_.wide);
    const Terms t = designer_.terms(vote, design_, phis, etas, worth);
    if (!designer_.essential && t.cost >= worth) return;
    band_.cells.push_back({std::uint32_t(band_.voters.size()), std::uint16_t(t.bends),
                           std::uint16_t(t.leans), std::uint8_t(vote.count)});
    for (const int i : std::span(vote.preference).first(vote.count)) {
      const Sight& s = vote.sights[i];
      band_.voters.push_back({s.per_bend, s.per_lean, 0, 0, std::uint8_t(s.crossing.surface),
                              bool(t.optional >> i & 1)});
      windows_.push_back({s.eta, etas[i], phis[i]});
    }
  }

  /// Share the cells from `begin` on among zones.
  void add_zones(std::uint32_t begin, const LayerSet& crossed, bool forward) {
    std::vector<int> layers;
    std::ranges::copy_if(search_.geometry.order[forward], std::back_inserter(layers),
                         [&](int layer) { return crossed[layer]; });
    for (const auto end = std::uint32_t(band_.cells.size()); begin < end; begin += kCellsPerZone) {
      band_.zones.push_back({begin, std::min(begin + kCellsPerZone, end), layers});
    }
  }

  /// Give each layer rows that are a few to a window, and each voter its rows.
  void cut_rows() {
    struct Span {
      float low = HUGE_VALF, high = -HUGE_VALF;
      double per_eta = 0, windows = 0;
    };
    std::vector<Span> spans(search_.geometry.surfaces.size());
    for (std::size_t i = 0; i < windows_.size(); ++i) {
      const Window& w = windows_[i];
      Span& span = spans[band_.voters[i].layer];
      span.low = std::min(span.low, w.eta - w.eta_reach);
      span.high = std::max(span.high, w.eta + w.eta_reach);
      span.per_eta += tuning::kRowsPerWindow / (2 * w.eta_reach), span.windows += 1;
    }
    for (const Span& span : spans) {
      Rows& rows = band_.rows.emplace_back();
      if (span.windows == 0) continue;
      const float width = span.high - span.low;
      rows.count = int(std::min<double>(width * span.per_eta / span.windows + 1, kMaxRows));
      rows.first_eta = span.low, rows.per_eta = float(rows.count) / width;
    }
    for (std::size_t i = 0; i < windows_.size(); ++i) {
      const Window& w = windows_[i];
      Voter& voter = band_.voters[i];
      Rows& rows = band_.rows[voter.layer];
      const auto edge = [&](float eta) {
        return int((eta - rows.first_eta) * rows.per_eta + 0.5f);
      };
      const int low = std::min(edge(w.eta - w.eta_reach), rows.count - 1);
      const int end = std::clamp(edge(w.eta + w.eta_reach), low + 1, rows.count);
      voter.low_row = std::uint16_t(low), voter.end_row = std::uint16_t(end);
      for (int part = rows.range_of(low); part <= rows.range_of(end - 1); ++part) {
        rows.reach[part] = std::clamp(w.phi_reach / kTurn, rows.reach[part], 0.1f);
      }
    }
    for (const Cell& cell : band_.cells) {
      for (const Voter& voter : band_.voters_of(cell).first(std::min<int>(cell.voters, 4))) {
        band_.rows[voter.layer].seeds = true;
      }
    }
  }

  const Search& search_;
  const Designer& designer_;
  const Design& design_;
  const float max_z0_, worth_;
  Voting voting_;
  ScanBand band_;
  std::vector<Window> windows_;  ///< One for each of the band's voters.
};

/// The time that an iteration's tracks are worth, in ns. It grows with the least that a scan for
/// prompt tracks can take, so that a crowded event is scanned more slowly, and as thoroughly.
float worth_of(const Search& search, ScanConditions conditions) {
  const Iteration& iteration = search.iteration;
  Iteration prompt = iteration;
  if (!iteration.from_beam) prompt = plan_iterations(search.geometry, search.config).front();
  const Search plain{search.geometry, search.config,  prompt,
                     search.index,    search.sliding, search.hole_score};
  conditions.step = scan_steps(plain).front();
  const float least = Designer(plain, conditions, 0).least_time();
  const float times = iteration.starts_late  ? tuning::kFarWorth
                      : !iteration.from_beam ? tuning::kNearWorth
                      : iteration.soft       ? tuning::kSoftWorth
                                             : tuning::kPromptWorth;
  return times * (least + tuning::kLeastTime);
}

ScanPlan plan_scan(const Search& search, const ScanConditions& conditions) {
  const Designer designer(search, conditions, worth_of(search, conditions));
  ScanPlan plan;
  for (const Design& design : designer.bands()) {
    ScanBand band = BandLayout(search, conditions, designer, design).lay_out();
    if (!band.cells.empty()) plan.push_back(std::move(band));
  }
  return plan;
}

/// The radius of a helix over the distance of its axis from the beam.
float radius_share(const HelixRange& range) {
  return std::sqrt(std::max(1 - 4 * range.bend * range.lean, 0.1f));
}

}  // namespace

std::vector<ScanStep> scan_steps(const Search& search) {
  const Iteration& iteration = search.iteration;
  using namespace tuning;
  // The innermost layer is the most crowded, and the one on which a cell's window is widest.
  const ScanStep first{
      .first = true, .outermost = false, .skipped = 1, .layers = kFirstVoters, .share = 1};
  const ScanStep inner{
      .outermost = false, .skipped = 1, .layers = kTellingVoters, .share = kInnerStepShare};
  const ScanStep outer{
      .outermost = true,
      .layers = kTellingVoters,
      .off_beam = true,
      .share = kOuterStepShare * std::max(iteration.max_d0 / kHeavyFlavourD0, 1.f)};
  const ScanStep early{.outermost = false, .layers = kTellingVoters, .share = kShortStepShare};
  if (iteration.from_beam && !search.index.quiet()) return {first, inner, outer, early};
  // A quiet event does not show which layers cover only half of the azimuth.
  ScanStep even = early, odd = inner;
  even.alternate = odd.alternate = true;
  if (iteration.from_beam) return {first, inner, outer, early, even, odd};
  const ScanStep far{
      .first = true, .outermost = true, .layers = kFarVoters, .off_beam = true, .share = 1};
  ScanStep far_outer = outer;
  far_outer.share = kLateStepShare;
  if (iteration.starts_late) return {far, far_outer};
  // A free d0 takes one more voter to tell a track from chance.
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
    stereo[l] = s.stereo, long_strips[l] = s.long_strips();
    sigmas.push_back({rounded(s.sigma_u + 1e-4f, 1.3f), rounded(s.sigma_v + 1e-4f, 1.3f)});
  }
  // Hits that are concentrated in jets leave most cells empty, however dense they are.
  const float mean = float(index.size) / area;
  occupancy = rounded(
      std::clamp(neighbours / area, kLeastOccupancy, std::max(mean, tuning::kCrowdedOccupancy)), 2);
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
