#include "tracking/seeds/plan.hpp"

#include <algorithm>

#include <map>
#include <numbers>
#include <utility>

#include "tracking/tuning.hpp"

namespace unhelix {
namespace {

/// Probes are sent up to this |eta|, in these steps.
constexpr double kMaxEta = 6.5, kEtaStep = 0.025;
/// A seed may end on one of this many stereo layers whose points have slid.
constexpr int kSlidLayers = 2;
/// The step after those that `triples` plans for tracks with one hole.
constexpr int kFirstSweep = 5;

/// Three positions along a path, counted from the inside.
struct Triple {
  int step;
  int inner, middle, outer;
  std::array<float, 3> share;  ///< As in `LayerTriplets`.
  bool essential = false;      ///< No other step can stand in for it.
};

/// Tracks that stop or kink before the outermost of `n` layers are met near the beam.
bool has_early_triple(int n, const Iteration& iteration, bool quiet) {
  return n >= 5 && (quiet || !iteration.starts_late);
}

/// Where to seed on a path over `n` layers that all measure points.
std::vector<Triple> triples(int n, bool early, bool early_is_essential = false) {
  const int top = n - 1;
  // The outermost layers are the emptiest.
  std::vector<Triple> chosen{{0, top - 2, top - 1, top, {1, 0, 0}}};
  // The innermost is the most crowded.
  if (early)
    chosen.push_back(
        {1, 1, 2, 3, {tuning::kEarlyShare, n >= 7 ? 3.f : n - 4.f, 0}, early_is_essential});
  if (n < 4) return chosen;
  // A track with a hole on one of the outermost three, unless the early triple has met it.
  const auto lacking = [&](int layer) -> std::array<float, 3> {
    if (early && layer > 3) return {0, 0, tuning::kTwoHolesWeight};
    return {layer == top ? tuning::kLastLayerShare : 0, 1, 0};
  };
  if (!early || n > 5) chosen.push_back({2, top - 3, top - 2, top - 1, lacking(top)});
  chosen.push_back({3, top - 3, top - 2, top, lacking(top - 1)});
  chosen.push_back({4, top - 3, top - 1, top, lacking(top - 2)});
  return chosen;
}

/// Where to seed on a path over `n` layers of which only the first few measure points. The others
/// stand in for a missing hit. If they are `coarse`, no earlier iteration could seed on them
/// either.
std::vector<Triple> triples_from_inside(int n, bool coarse) {
  if (n == 3) return triples(n, false);
  return {{0, 0, 1, 2, {1, 0, 0}},
          {2, 1, 2, 3, {tuning::kLastLayerShare, 1, 0}, coarse},
          {3, 0, 1, 3, {0, 1, 0}, coarse},
          {4, 0, 2, 3, {0, 1, 0}, coarse}};
}

/// Last, every layer is a middle one, with its two neighbours on either side. That meets tracks
/// with many holes, and those that cross only every other layer, as among half discs. Two steps
/// share the work, since the first leaves the second few hits.
void append_sweep(std::vector<Triple>& triples, int n) {
  for (int middle = 1; middle + 1 < n && n > 4; ++middle) {
    const int step = kFirstSweep + (middle % 4 < 2);
    triples.push_back({step, middle - 1, middle, middle + 1, {tuning::kSweepShare, 0, 1}});
    triples.push_back({step, std::max(middle - 2, 0), middle, std::min(middle + 2, n - 1), {}});
  }
}

/// Stereo layers follow the `firm` ones, up to `n`, and are emptier. Triplets that end on them come
/// first, and the others are left the tracks that have no point there.
std::vector<Triple> with_slid(std::vector<Triple> triples, int firm, int n) {
  if (n == firm) return triples;
  const float missed = std::pow(tuning::kStereoMissRate, float(n - firm));
  for (Triple& triple : triples) {
    triple.step += kSlidLayers;
    const bool needs_both = triple.middle == firm - 2 && triple.outer == firm - 1;
    const bool lacks_neither = triple.inner == firm - 4 && needs_both;
    if (lacks_neither)
      triple.share = {};
    else if (needs_both)
      triple.share = {missed, 0, 0};
  }
  for (int i = 0; i < n - firm; ++i) {
    const float share = std::pow(tuning::kStereoMissRate, float(i));
    triples.push_back({i, firm - 2, firm - 1, firm + i, {share, 0, 0}});
  }
  return triples;
}

/// The key is the middle layer and the end of the detector, so that each entry's tracks are alike.
using SketchedStep = std::map<std::pair<int, bool>, LayerTriplets>;

/// The probes through one bin of a layer.
struct Traffic {
  float probes = 0;    ///< Their weight, with those that pass close by.
  float centred = 0;   ///< Their weight without those.
  float unbacked = 0;  ///< The weight of those that seed here first, and have no early triple.
  LayerSet crossed;    ///< All the layers that they cross.
};

class Planner {
 public:
  Planner(const Geometry& geometry, const Iteration& iteration, const Layout& layout)
      : geometry_(geometry),
        iteration_(iteration),
        layout_(layout),
        traffic_(geometry.surfaces.size()) {}

  /// The probe stands for the tracks that start between `low_z0` and `high_z0`.
  void send(const Probe& probe, float low_z0, float high_z0, float weight) {
    geometry_.crossings(probe, path_);
    std::erase_if(path_, [&](const Crossing& c) { return !layout_.present[c.surface]; });
    LayerSet crossed;
    for (const auto& c : path_) crossed.set(c.surface);
    for (const auto& c : path_) {
      for_bins(c, [&](int bin) {
        traffic_[c.surface][bin].probes += weight;
        traffic_[c.surface][bin].crossed |= crossed;
      });
      traffic_[c.surface][geometry_.surfaces[c.surface].bin(c.v)].centred += weight;
    }
    choose_solid();
    if (solid_.size() < 3) return;
    total_ += weight;
    const int firm = int(solid_.size());
    const bool early = has_early_triple(firm, iteration_, layout_.quiet);
    const bool slid = layout_.sliding == Sliding::yes;
    std::vector<Triple> chosen;
    if (slid) {
      append_beyond(firm + kSlidLayers, true);
      chosen = with_slid(triples(firm, early), firm, int(solid_.size()));
    } else {
      append_beyond(5, false);
      const int count = int(solid_.size());
      const bool from_beam = iteration_.from_beam;
      chosen = firm > 3
                   ? triples(firm, early, from_beam && !iteration_.soft)
                   : triples_from_inside(count, from_beam && count > 3 && is_coarse(solid_[3]));
      append_sweep(chosen, count);
    }
    for (const Triple& triple : chosen) {
      if (std::ssize(steps_) <= triple.step) steps_.resize(triple.step + 1);
      const Crossing& middle = solid_[triple.middle];
      const bool forward =
          geometry_.surfaces[middle.surface].across(middle.z > 0, probe.cot_theta > 0);
      const auto turn = [&](int place) {
        return rank(middle.surface, forward, solid_[place].surface);
      };
      if (turn(triple.inner) > turn(triple.middle) || turn(triple.outer) < turn(triple.middle))
        continue;
      LayerTriplets& triplets = steps_[triple.step][{middle.surface, forward}];
      triplets.middle = middle.surface;
      for (const bool outward : {false, true}) {
        const int place = outward ? triple.outer : triple.inner;
        const Crossing& other = solid_[place];
        Partner& partner = partner_on({other.surface, slid && place >= firm},
                                      outward ? triplets.outer : triplets.inner);
        for_bins(middle, [&](int bin) {
          Partner::Need& need = partner.needs[bin];
          if (!need.any()) need.low_z0 = low_z0, need.high_z0 = high_z0;
          need.low_z0 = std::min(need.low_z0, low_z0),
          need.high_z0 = std::max(need.high_z0, high_z0);
          size_window(probe, middle, other, partner.slid, need);
        });
      }
      for_bins(middle, [&](int bin) {
        triplets.bins |= 1u << bin;
        if (triple.essential) essential_[{triple.step, middle.surface, forward}][bin] += weight;
        for (int power = 0; power < 3; ++power)
          triplets.share[bin][power] += weight * triple.share[power];
        if (triple.step == 0 && !early) traffic_[middle.surface][bin].unbacked += weight;
      });
    }
  }

  std::vector<SeedingStep> steps() {
    std::vector<SeedingStep> result;
    for (auto& sketched : steps_) {
      SeedingStep& step = result.emplace_back();
      for (auto& entry : sketched) {
        LayerTriplets& triplets = step.emplace_back(std::move(entry.second));
        LayerSet crossed;
        for (int bin = 0; bin < Surface::kBins; ++bin) {
          if (!(triplets.bins >> bin & 1)) continue;
          const Traffic& traffic = traffic_[triplets.middle][bin];
          crossed |= traffic.crossed;
          for (float& share : triplets.share[bin]) share /= traffic.probes;
          const float essential =
              essential_[{int(result.size()) - 1, triplets.middle, entry.first.second}][bin];
          triplets.essential |= std::uint32_t(essential > tuning::kLeastFirstShare * traffic.probes)
                                << bin;
          triplets.traffic[bin] = traffic.centred / total_;
          if (result.size() == 1 && marginal(triplets.share[bin][0], traffic))
            triplets.bins &= ~(1u << bin);
        }
        for (int i = 0; i < std::ssize(geometry_.surfaces); ++i) {
          if (crossed[i]) triplets.crossed.push_back(i);
        }
        std::ranges::sort(triplets.crossed, {}, [&](int layer) {
          return rank(triplets.middle, entry.first.second, layer);
        });
      }
    }
    return result;
  }

 private:
  /// A layer's place in the order of the tracks through a middle layer. Those through a disc all go
  /// one way along z, but those through one end of a cylinder go both ways.
  int rank(int middle, bool forward, int layer) const {
    return geometry_.surfaces[middle].across(layer, geometry_.rank[forward][layer]);
  }

  /// Whether the first step can leave a bin's few tracks to the second.
  bool marginal(float share, const Traffic& traffic) const {
    return !layout_.quiet && iteration_.from_beam && share < tuning::kLeastFirstShare &&
           traffic.unbacked < tuning::kStrayCollisions * traffic.probes;
  }

  /// The bins half the way to the next probes.
  template <class Visit>
  void for_bins(const Crossing& c, Visit&& visit) const {
    const Surface& s = geometry_.surfaces[c.surface];
    const float spread = float(kEtaStep / 2) * s.v_per_eta(c.r, c.z);
    for (int bin = s.bin(c.v - spread), last = s.bin(c.v + spread); bin <= last; ++bin) visit(bin);
  }

  static Partner& partner_on(const Partner& wanted, std::vector<Partner>& partners) {
    const auto known = std::ranges::find(partners, wanted.layer, &Partner::layer);
    return known != partners.end() ? *known : partners.emplace_back(wanted);
  }

  /// Note roughly the part of a layer that one middle hit is paired with.
  void size_window(const Probe& probe, const Crossing& middle, const Crossing& other, bool slid,
                   Partner::Need& need) const {
    const Surface& s = geometry_.surfaces[other.surface];
    const float span = std::abs(other.arc - middle.arc);
    const float lean = std::min(iteration_.max_d0, kMaxLeanShare * middle.r);
    const auto angle = [&](float r) { return std::asin(std::min(lean / r, 1.f)); };
    const float swing = (iteration_.max_curvature - iteration_.min_curvature) * span +
                        2 * std::abs(angle(other.r) - angle(middle.r));
    // Paths that are not radial, and slides, make the beam region look longer.
    const float overshoot =
        0.5f * std::pow(angle(std::min(other.r, middle.r)), 2.f) * std::abs(middle.z);
    const float slides =
        slid ? 2 * tuning::kSlideReach * std::abs(s.stereo_shift) * angle(other.r) : 0;
    const float along = ((need.high_z0 - need.low_z0 + overshoot) * span / middle.arc + slides) /
                        s.along(std::abs(probe.cot_theta), 1.0);
    need.turns = std::min(swing / (2 * std::numbers::pi_v<float>), 1.f);
    need.window = std::min(along + 6 * s.sigma_v, s.v_max - s.v_min) * need.turns;
    need.bin = s.bin(other.v);
  }

  /// Whether a layer's hits are no points that a seed could rely on.
  bool is_coarse(const Crossing& c) const {
    return layout_.long_strips[c.surface] ||
           (geometry_.surfaces[c.surface].stereo && layout_.sliding != Sliding::no);
  }

  /// The crossings fit to start from: clear of a layer's edge, measured in both directions, and not
  /// grazing for the softest track of the iteration. Where those are too few, any will do.
  void choose_solid() {
    const auto reliable = [&](const Crossing& c) {
      return c.margin > 0 && c.r * iteration_.max_curvature / 2 < iteration_.max_incidence &&
             !is_coarse(c);
    };
    solid_.clear();
    std::ranges::copy_if(path_, std::back_inserter(solid_), reliable);
    if (solid_.size() < 3 && path_.size() >= 3) solid_.assign(path_.begin(), path_.begin() + 3);
  }

  /// Go on with the next crossings, or the next `stereo` ones, until there are `count`.
  void append_beyond(int count, bool stereo) {
    const float beyond = solid_.back().arc;
    for (const Crossing& c : path_) {
      const bool wanted = !stereo || geometry_.surfaces[c.surface].stereo;
      if (wanted && c.arc > beyond && c.margin > 0 && std::ssize(solid_) < count)
        solid_.push_back(c);
    }
  }

  const Geometry& geometry_;
  const Iteration& iteration_;
  const Layout& layout_;
  std::vector<Crossing> path_, solid_;
  std::vector<std::array<Traffic, Surface::kBins>> traffic_;  ///< That of each layer.
  std::vector<SketchedStep> steps_;
  /// The weight of the probes to which a bin is essential, by step and by the key of its triplets.
  std::map<std::tuple<int, int, bool>, std::array<float, Surface::kBins>> essential_;
  float total_ = 0;  ///< The weight of the probes that can be found.
};

std::vector<SeedingStep> plan_steps(const Geometry& geometry, const Iteration& iteration,
                                    float beam_z, const Layout& layout) {
  constexpr double kStraight = 1e-7, kZ0StepMm = 70, kD0StepMm = 100;
  Planner planner(geometry, iteration, layout);
  const int z0_steps = std::clamp(int(std::ceil(iteration.max_z0 / kZ0StepMm)), 1, 12);
  // Over a very long beam region the steps grow outward, and stay fine where most tracks start.
  const double power = iteration.max_z0 > z0_steps * kZ0StepMm
                           ? std::log(iteration.max_z0 / kZ0StepMm) / std::log(z0_steps)
                           : 1;
  const auto z0 = [&](double step) {
    const double share = std::min(std::abs(step) / z0_steps, 1.0);
    return float(beam_z + std::copysign(iteration.max_z0 * std::pow(share, power), step));
  };
  const int d0_steps = std::min(int(iteration.max_d0 / kD0StepMm), 3);
  for (const double k : {iteration.min_curvature, iteration.max_curvature}) {
    for (int i = 0; i <= d0_steps; ++i) {
      const double d0 = i == 0 ? 0 : iteration.max_d0 * i / d0_steps;
      for (int j = -z0_steps; j <= z0_steps; ++j) {
        const float centre = z0(j), low = z0(j - 0.75), high = z0(j + 0.75);
        // Each z0 has its own offset in eta, so that the probes interleave.
        const double first = -kMaxEta + kEtaStep * (0.3 + j) / (2 * z0_steps + 1);
        for (double eta = first; eta < kMaxEta; eta += kEtaStep) {
          planner.send({std::max(k, kStraight), d0, centre, std::sinh(eta)}, low, high,
                       iteration.abundance(float(d0), centre - beam_z, float(eta)));
        }
      }
    }
  }
  return planner.steps();
}

}  // namespace

Plans::Plans(const Geometry& geometry, const Seeder::Config& config)
    : iterations(plan_iterations(geometry, config)), geometry_(geometry), beam_z_(config.beam_z) {}

std::shared_ptr<const std::vector<SeedingStep>> Plans::steps(std::size_t iteration,
                                                             const Layout& layout) {
  constexpr std::size_t kMaxPlans = 256;
  const std::lock_guard lock(mutex_);
  for (const Plan& plan : known_) {
    if (plan.iteration == iteration && plan.layout == layout) return plan.steps;
  }
  if (known_.size() > kMaxPlans) known_.clear();
  known_.push_back({iteration, layout,
                    std::make_shared<const std::vector<SeedingStep>>(
                        plan_steps(geometry_, iterations[iteration], beam_z_, layout))});
  return known_.back().steps;
}

}  // namespace unhelix
