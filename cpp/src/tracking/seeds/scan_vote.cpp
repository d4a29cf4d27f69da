#include "tracking/seeds/scan_vote.hpp"

#include <algorithm>
#include <numbers>

#include "physics/scattering.hpp"
#include "tracking/seeds/scan_tuning.hpp"

namespace unhelix {
namespace {

/// The standard deviation of an even spread, over its half width.
constexpr float kEven = std::numbers::inv_sqrt3_v<float>;

template <class... Terms>
float in_quadrature(Terms... terms) {
  return std::sqrt(((terms * terms) + ...));
}

/// How far a cell's tracks lie along z from its central one, after this transverse path, in mm.
float extent(const CellSize& size, float arc, float cosh_eta) {
  return 0.5f * (size.eta * cosh_eta * arc +
                 tuning::kCornerShare * size.z0 * std::abs(1 - arc / size.pivot));
}

}  // namespace

CellSize Vote::cell_size(float eta) const {
  const float pivot = sights[count / 2].crossing.arc;
  float parallax = 0;
  for (const Sight& s : voters()) parallax += std::abs(1 / s.crossing.arc - 1 / pivot);
  return {eta, tuning::kZ0PerEta * eta * cosh_eta * float(count) / (parallax + 1e-9f), pivot};
}

float Vote::eta_reach(const Sight& s, const CellSize& size) const {
  const float reach = in_quadrature(s.eta_per_z * extent(size, s.crossing.arc, cosh_eta),
                                    s.eta_per_z * tuning::kEtaSigmas * s.z_sigma, s.eta_depth);
  // A disc through the centre of the beam region has all its hits at one eta.
  constexpr float kLeast = 1e-4f, kMost = 10;
  return std::clamp(reach, kLeast, kMost);
}

float phi_reach(const Sight& s, int bins) {
  const float bin = 2 * std::numbers::pi_v<float> / float(bins);
  return in_quadrature(tuning::kReachBins * bin, tuning::kPhiSigmas * s.phi_sigma);
}

Voting::Voting(const Search& search, const ScanConditions& conditions, const HelixRange& range)
    : geometry_(search.geometry),
      config_(search.config),
      iteration_(search.iteration),
      conditions_(conditions),
      step_(conditions.step),
      range_(range),
      curvature_(range.curvature()),
      d0_(range.d0()) {}

/// The sine of the angle between the central helix and the radial line.
float Voting::sine_at(float r) const { return std::abs(range_.bend * r - range_.lean / r); }

/// How far that of the band's other helices differs.
float Voting::sine_reach(float r) const { return range_.bend_reach * r + range_.lean_reach / r; }

/// Whether the layer's points are where its tracks crossed it.
bool Voting::plain(const Crossing& c) const {
  const Surface& s = geometry_.surfaces[c.surface];
  return !s.long_strips() && (!s.stereo || conditions_.sliding == Sliding::no);
}

/// The share of a cell's tracks that pass beyond the layer's edge.
float Voting::overhang(const Crossing& c, const CellSize& size) const {
  const Surface& s = geometry_.surfaces[c.surface];
  const float reach = extent(size, c.arc, cosh_eta_) / s.along(std::abs(cot_theta_), 1.f);
  return std::clamp(0.5f - 0.5f * c.margin / (reach + kLayerMarginMm), 0.f, 1.f);
}

/// Fill `chosen_` with the layers that are fit to vote, and return whether they are enough.
bool Voting::choose_layers(const CellSize& size) {
  const float steepest =
      iteration_.from_beam ? iteration_.max_incidence : tuning::kMaxDisplacedSine;
  // A track from the beam mostly has layers enough without those whose hits are vague.
  const bool all_tell = !iteration_.from_beam && conditions_.sliding != Sliding::unknown;
  const auto choose = [&](bool vague, float most_overhang) {
    chosen_.clear();
    std::ranges::copy_if(path_, std::back_inserter(chosen_), [&](const Crossing& c) {
      return sine_at(c.r) + sine_reach(c.r) < steepest && (vague || plain(c)) &&
             overhang(c, size) <= most_overhang;
    });
    return std::ssize(chosen_);
  };
  if (choose(all_tell, tuning::kMaxOverhang) >= kTellingVoters ||
      choose(all_tell, 1) >= kTellingVoters || choose(true, 1) >= 3) {
    return true;
  }
  // Where those are too few, any will do.
  if (!step_.first || iteration_.starts_late || path_.size() < 3) return false;
  chosen_.assign(path_.begin(), path_.begin() + 3);
  return true;
}

/// Keep the step's own layers of `chosen_`, and return whether it has anything to add.
bool Voting::keep_step() {
  int skipped = step_.skipped, count = step_.layers;
  if (step_.alternate) {
    if (std::ssize(chosen_) < 2 * kTellingVoters - 1 + skipped) return false;
    for (int i = 0; i < kTellingVoters; ++i) chosen_[i] = chosen_[skipped + 2 * i];
    chosen_.resize(kTellingVoters);
    return true;
  }
  const int all = int(chosen_.size());
  if (step_.first) {
    const auto plain_layers = std::ranges::count_if(chosen_, [&](auto& c) { return plain(c); });
    if (plain_layers - skipped <= kTellingVoters) skipped = 0;
  } else if (step_.off_beam ? all < skipped + kTellingVoters : all <= kTellingVoters) {
    return false;
  }
  count = std::min(count, all - skipped);
  const int begin = step_.outermost ? all - skipped - count : skipped;
  chosen_.erase(chosen_.begin() + begin + count, chosen_.end());
  chosen_.erase(chosen_.begin(), chosen_.begin() + begin);
  return true;
}

/// Put the voters in the order in which a seed takes them, and return whether it can be made.
bool Voting::order_for_seeds(Vote& vote) const {
  // Inner layers are the finest, so their seeds reject most chance peaks. But a track that starts
  // late may lack them, and the innermost of all is too crowded.
  const bool outside_in = iteration_.starts_late ||
                          (vote.count <= kTellingVoters && chosen_[0].surface == path_[0].surface);
  int placed = 0;
  const auto place = [&](bool wanted, bool reversed) {
    for (int n = 0; n < vote.count; ++n) {
      const int i = reversed ? vote.count - 1 - n : n;
      if (plain(chosen_[i]) == wanted) vote.preference[placed++] = i;
    }
  };
  place(true, outside_in);
  int seeding = placed;
  place(false, false);
  // A seed can end on a point that has slid.
  if (seeding >= 2 && seeding < vote.count && conditions_.sliding == Sliding::yes) {
    const int next = vote.preference[seeding];
    seeding += geometry_.surfaces[chosen_[next].surface].stereo && next == seeding;
  }
  if (seeding < 3 && iteration_.starts_late) return false;
  if (seeding < 3) seeding = vote.count;
  for (int n = 0; n < vote.count; ++n)
    vote.sights[vote.preference[n]].dispensable = seeding > 3 || n >= 3;
  return true;
}

/// The angle by which scattering moves the hits of the band's softest tracks off their best helix.
float Voting::scattering() const {
  const Crossing& first = chosen_.front();
  const Surface& innermost = geometry_.surfaces[first.surface];
  float x0 = innermost.x0_before[innermost.bin(first.v)];
  for (const Crossing& c : path_) {
    if (c.arc < first.arc || c.arc >= chosen_.back().arc) continue;
    const Surface& s = geometry_.surfaces[c.surface];
    x0 += s.x0[s.bin(c.v)] * cosh_eta_ / s.along(std::max(std::abs(cot_theta_), 0.1f), 1.f);
  }
  // Without a field, the limit on the curvature still stands for the least momentum.
  const float softest = geometry_.field.none ? iteration_.max_curvature
                                             : 2 * (std::abs(range_.bend) + range_.bend_reach);
  const float inverse_p = softest / (kGeVPerTeslaMm * config_.field * cosh_eta_);
  const float variance = scattering_per_x0(inverse_p * inverse_p, tuning::kScatterMass) * x0;
  // An iteration whose seeds have a narrow gate gets narrow windows too.
  return tuning::kScatterShare * cosh_eta_ * std::sqrt(variance * iteration_.seed_gate) /
         tuning::kSigmas;
}

Sight Voting::sight(const Crossing& c, float z0, float angle, const CellSize& size) const {
  const Surface& s = geometry_.surfaces[c.surface];
  const auto [sigma_u, sigma_v] = conditions_.sigmas[c.surface];
  const float t = std::abs(cot_theta_), arc = c.arc;
  const float sine = std::min(sine_at(c.r), 0.9f), cosine = std::sqrt(1 - sine * sine);
  const float slope = sine / cosine, slope_reach = sine_reach(c.r) / (cosine * cosine * cosine);

  // Hits are unraveled about the band's central helix, which leaves its other helices a smear.
  const float depth = s.half_depth / s.along(std::max(t, 0.1f), cosine);
  const float beam = in_quadrature(config_.beam_x, config_.beam_y);
  const float r_reach =
      s.along((depth + 0.5f * extent(size, arc, cosh_eta_) / std::max(t, 0.1f)) * cosine,
              s.half_depth) +
      beam;
  const float k = std::abs(curvature_), k_reach = 2 * range_.bend_reach;
  // Another z0 and eta make up for all but about a quarter of a change in the path.
  const float arc_reach =
      0.25f * (range_.lean_reach * (std::abs(d0_) + 0.5f * range_.lean_reach) / arc +
               k_reach * (2 * k + k_reach) * arc * arc * arc / 24);
  const float shift = s.stereo && conditions_.sliding != Sliding::no ? std::abs(s.stereo_shift) : 0;
  const float undone = conditions_.sliding == Sliding::yes ? tuning::kSlideLeft : 1;

  // A hit lies within its strip, however many standard deviations a window allows for.
  const float along_sigma = s.long_strips() ? sigma_v / (kEven * tuning::kEtaSigmas) : sigma_v;

  Sight seen;
  seen.crossing = c, seen.per_bend = c.r, seen.per_lean = 1 / c.r;
  const float rise = c.z - config_.beam_z;
  if (!geometry_.field.uniform) {
    const auto [bz, br] =
        geometry_.field.at(kFieldLever * c.r, config_.beam_z + kFieldLever * rise);
    seen.per_bend *= bz - br * rise / c.r;
  }
  seen.phi_sigma =
      in_quadrature(angle, sigma_u / c.r, kEven * slope_reach * r_reach / c.r,
                    s.along(sigma_v, 0.f) * (slope + slope_reach) / c.r,
                    tuning::kSlideAcross * shift * (slope + kEven * slope_reach) / c.r);
  seen.z_sigma =
      in_quadrature(angle * cosh_eta_ * arc, along_sigma * s.along(t, 1.f), kEven * t * arc_reach,
                    shift * kEven * slope_reach, shift * undone * slope);
  const float per_slope = 1 / in_quadrature(1.f, rise / arc);
  seen.eta = std::asinh(rise / arc);
  seen.eta_per_z = per_slope / arc * s.along(std::abs(rise) / (arc * std::max(t, 1e-3f)), 1.f);
  seen.eta_depth = per_slope * std::abs(z0 - config_.beam_z) * depth / (arc * arc);
  seen.miss_rate =
      conditions_.hole_rate + overhang(c, size) + (shift > 0 ? tuning::kStereoMissRate : 0);
  return seen;
}

void Voting::measure_levers(Vote& vote) const {
  // The turn for a unit of bend and of lean.
  const auto rates = [&](const Sight& s) {
    const float sine =
        std::min(std::abs(range_.bend * s.per_bend + range_.lean * s.per_lean), 0.95f);
    const float secant = 1 / std::sqrt(1 - sine * sine);
    return std::pair(s.per_bend * secant, s.per_lean * secant);
  };
  std::array<std::pair<float, float>, kMaxVoters> all;
  std::ranges::transform(vote.voters(), all.begin(), rates);
  const auto [low, high] = std::ranges::minmax(std::span(all).first(vote.count));
  const float span = high.first - low.first + 1e-6f;
  vote.bend_lever = span / 2;
  if (geometry_.field.none) {
    vote.lean_lever = std::abs(high.second - low.second) / 2;
    return;
  }
  for (const auto& [bend, lean] : std::span(all).first(vote.count)) {
    const float chord = low.second + (high.second - low.second) * (bend - low.first) / span;
    vote.lean_lever = std::max(vote.lean_lever, std::abs(lean - chord) / 2);
  }
}

std::optional<Vote> Voting::at(float eta, float z0, const CellSize& size) {
  constexpr float kStraight = 1e-7f;
  cot_theta_ = std::sinh(eta), cosh_eta_ = in_quadrature(1.f, cot_theta_);
  geometry_.crossings(
      {std::max(std::abs(curvature_), kStraight), curvature_ < 0 ? -d0_ : d0_, z0, cot_theta_},
      path_);
  std::erase_if(path_, [&](const Crossing& c) {
    return !conditions_.present[c.surface] || !(c.arc > kLayerMarginMm);
  });
  if (!choose_layers(size) || !keep_step()) return {};

  Vote vote;
  vote.cosh_eta = cosh_eta_;
  const float angle = scattering();
  for (const Crossing& c : chosen_) vote.sights[vote.count++] = sight(c, z0, angle, size);
  if (iteration_.starts_late) vote.sights[0].miss_rate += tuning::kLateMissRate;
  if (!order_for_seeds(vote)) return {};
  measure_levers(vote);
  return vote;
}

void Voting::note_crossed(LayerSet& crossed) const {
  for (const Crossing& c : path_) crossed.set(c.surface);
}

}  // namespace unhelix
