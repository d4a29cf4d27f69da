#include "tracking/finder.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "tracking/fit/fit.hpp"
#include "tracking/tuning.hpp"

namespace unhelix {
namespace {

constexpr std::int32_t kHitsPerTask = 8192;  // bounds a task's memory, and lets threads share

[[noreturn]] void refuse_non_finite(const Points& p) {
  std::size_t i = 0;
  while (std::isfinite(p.x[i]) && std::isfinite(p.y[i]) && std::isfinite(p.z[i])) ++i;
  throw std::invalid_argument("coordinates must be finite, but hit " + std::to_string(i) +
                              " is at (" + std::to_string(p.x[i]) + ", " + std::to_string(p.y[i]) +
                              ", " + std::to_string(p.z[i]) + ")");
}

}  // namespace

Finder::Finder(const Geometry& geometry, const Seeder::Config& config, Plans& plans)
    : nominal_(geometry),
      geometry_(geometry),
      slid_geometry_(geometry),
      config_(config),
      plans_(plans),
      team_(config.threads),
      workers_(config.threads),
      resolver_(geometry_, config, index_, workers_) {}

// Sensors that are not where they are said to be show as tracks that fit badly, or as none at all.
// The event is then searched again with wider tolerances, for as long as that explains it better.
Tracks Finder::find(const Points& points, std::optional<float> mass) {
  Tracks tracks = attempt(points, 0);
  float spread = 0, explained = resolver_.explained();
  const bool lost = sparse_ && index_.size >= 3 && explained == 0;
  const float misfit = capped_ == 0 ? resolver_.misfit() : 0;
  if (lost || misfit > (sparse_ ? tuning::kSparseSuspectMisfit : tuning::kSuspectMisfit)) {
    for (float wider = lost ? tuning::kMostSpread : tuning::kLeastSpread;
         wider <= tuning::kMostSpread; wider *= 2) {
      Tracks other = attempt(points, wider);
      // Leaving out the layer that is furthest off explains about as much, with fewer hits.
      const bool fuller =
          float(other.hits.size()) > tuning::kFullerHits * float(tracks.hits.size());
      const float gain = resolver_.explained() - explained;
      if (gain > tuning::kSpreadOdds || (fuller && gain > -tuning::kFullerLoss * explained)) {
        tracks = std::move(other), spread = wider, explained = resolver_.explained();
      } else if (!sparse_) {
        break;
      }
    }
  }
  if (tracks.size() < tuning::kTracksThatShowSpread || misfit <= tuning::kSuspectMisfit) spread = 0;
  if (mass) fit_tracks({nominal_, config_, points, {&*mass, 1}, spread}, team_, tracks);
  return tracks;
}

Tracks Finder::attempt(const Points& points, float spread) {
  for (std::size_t i = 0; i < geometry_.surfaces.size(); ++i) {
    const Surface& stated = nominal_.surfaces[i];
    const float slack = stated.stereo ? tuning::kStereoSlack : 1;
    Surface &s = geometry_.surfaces[i], &slid = slid_geometry_.surfaces[i];
    s.sigma_u = std::hypot(slack * stated.sigma_u, spread);
    s.sigma_v = std::hypot(slack * stated.sigma_v, spread);
    slid.sigma_u = std::hypot(s.sigma_u, stated.stereo ? tuning::kSlideBlurU : 0);
    slid.sigma_v = std::hypot(s.sigma_v, stated.stereo ? tuning::kSlideBlurV : 0);
  }
  index(points);
  const std::size_t off_layer = points.x.size() - index_.size;
  for (std::size_t iteration = 0; iteration < plans_.iterations.size(); ++iteration) {
    run(iteration);
    // In a jet's core all of a track's candidates may have strayed onto its neighbours' hits.
    if (iteration == 0 && resolver_.contested() && index_.size < tuning::kManyHits) run(iteration);
  }
  Tracks tracks = resolver_.tracks(points);
  tracks.off_layer = off_layer;
  tracks.capped = capped_;
  return tracks;
}

void Finder::index(const Points& points) {
  const auto index = [&](auto isa) { return index_hits<isa()>(nominal_, points, index_); };
  if (!dispatch(config_.isa, index)) refuse_non_finite(points);
  present_.clear();
  for (const auto& layer : index_.layers) present_.push_back(layer.size > 0);
  sparse_ = index_.size < tuning::kSparseEventHits;
  crowded_ = index_.size > tuning::kMostUncrowdedHits;
  searched_ = false;
  capped_ = 0;
  resolver_.begin_event();
}

void Finder::run(std::size_t number) {
  const Iteration& iteration = plans_.iterations[number];
  if (iteration.worth[crowded_] == 0) return;
  if (std::exchange(searched_, true))
    dispatch(config_.isa, [&](auto isa) { drop_claimed<isa()>(geometry_, index_); });
  // A busy event shows which layers the caller selected. A sparse one cannot.
  const Layout layout{sparse_ ? std::vector(present_.size(), true) : present_, sparse_, crowded_,
                      iteration.far ? resolver_.sliding() : Sliding::unknown};
  const auto steps = plans_.steps(number, layout);
  resolver_.begin_iteration(iteration);
  for (const SeedingStep& step : *steps) {
    search(iteration, step, &step == &steps->front());
    resolver_.resolve_sure();
  }
  resolver_.resolve_rest();
}

// Later steps are for the few tracks that earlier ones could not meet. How few depends on the holes
// that this event's tracks have, and what they cost depends on how crowded it is.
std::uint32_t Finder::worthwhile_bins(const Iteration& iteration,
                                      const LayerTriplets& triplets) const {
  const float holes = resolver_.hole_rate();
  const float size = float(index_.size + 1);
  const float thrift = std::min({size / tuning::kManyHits, 1.f, tuning::kUsualEventHits / size});
  const float least_yield = (iteration.far ? tuning::kLeastFarYield : tuning::kLeastNearYield) *
                            thrift * thrift / iteration.worth[crowded_];
  const Surface& middle = geometry_.surfaces[triplets.middle];
  const auto pairs = [&](const std::vector<Partner>& partners, int bin) {
    float sum = 0;
    for (const Partner& partner : partners) {
      sum += partner.needs[bin].window * index_.density[partner.layer][partner.needs[bin].bin];
    }
    return sum;
  };
  std::uint32_t bins = 0;
  for (int bin = 0; bin < Surface::kBins; ++bin) {
    if (!(triplets.bins >> bin & 1)) continue;
    const auto& [always, once, twice] = triplets.share[bin];
    const float inner = pairs(triplets.inner, bin), outer = pairs(triplets.outer, bin);
    const float share = always + holes * (once + holes * twice);
    bool worthwhile;
    if (iteration.displaced) {
      const float hits = index_.density[triplets.middle][bin] / middle.bins_per_mm;
      const float work = hits * (inner + outer + tuning::kDisplacedTripletCost * inner * outer);
      worthwhile = share * triplets.traffic[bin] > least_yield * work;
    } else {
      // The more crowded an event, the more the first step loses.
      const bool essential = iteration.min_curvature == 0 && always > tuning::kEarlyShare / 2;
      worthwhile =
          essential || share > (iteration.min_curvature > 0 ? tuning::kLeastSoftSharePerDoublet
                                                            : tuning::kLeastSharePerDoublet) *
                                   (inner + outer);
    }
    bins |= std::uint32_t(worthwhile) << bin;
  }
  return bins;
}

void Finder::search(const Iteration& iteration, const SeedingStep& step, bool first) {
  tasks_.clear();
  for (const LayerTriplets& triplets : step) {
    const auto has_hits = [&](const Partner& partner) {
      return resolver_.left_on(partner.layer) > 0;
    };
    if (resolver_.left_on(triplets.middle) == 0 || std::ranges::none_of(triplets.outer, has_hits) ||
        std::ranges::none_of(triplets.inner, has_hits)) {
      continue;
    }
    const std::uint32_t bins =
        first && !iteration.far ? triplets.bins : worthwhile_bins(iteration, triplets);
    const auto& layer = index_.layers[triplets.middle];
    const int parts = bins ? (layer.size + kHitsPerTask - 1) / kHitsPerTask : 0;
    const auto edge = [&](std::int64_t part) {
      return std::int32_t(layer.begin + layer.size * part / parts);
    };
    for (int part = 0; part < parts; ++part)
      tasks_.push_back({&triplets, bins, edge(part), edge(part + 1)});
  }
  // Where holes are common, what one step drops no other may meet.
  const float hole_score =
      std::clamp(std::log(resolver_.hole_rate()), tuning::kHoleScore, tuning::kHoleScore / 2);
  const float drop_score =
      iteration.displaced
          ? tuning::kDisplacedDropScore
          : (iteration.min_curvature > 0 ? tuning::kSoftDropScore : tuning::kDropScore) -
                2 * (hole_score - tuning::kHoleScore);
  const float noise = sparse_ ? tuning::kSparseCurvatureNoise : tuning::kCurvatureNoise;
  const auto [low_z0, high_z0] = resolver_.beam_region();
  const auto search_in = [&](const Geometry& geometry) {
    return Search{geometry,   config_,    iteration, index_, present_, resolver_.sliding(),
                  hole_score, drop_score, noise,     low_z0, high_z0};
  };
  const Search search = search_in(geometry_), slid_search = search_in(slid_geometry_);
  team_.run(tasks_.size(), [&](std::size_t i, int number) {
    Worker& worker = workers_[number];
    dispatch(config_.isa, [&](auto isa) {
      find_seeds<isa()>(tasks_[i].triplets->slid() ? slid_search : search, tasks_[i], worker);
      follow_seeds<isa()>(search, *tasks_[i].triplets, worker);
    });
  });
  for (Worker& worker : workers_) capped_ += std::exchange(worker.capped, 0);
}

}  // namespace unhelix
