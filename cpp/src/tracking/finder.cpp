#include "tracking/finder.hpp"

#include <algorithm>

#include <utility>

#include "tracking/checks.hpp"
#include "tracking/fit/fit.hpp"
#include "tracking/geometry/resolutions.hpp"
#include "tracking/output.hpp"
#include "tracking/seeds/yield.hpp"
#include "tracking/timing.hpp"
#include "tracking/tuning.hpp"

namespace unhelix {
namespace {

/// The most middle hits of one task, which bounds its memory and lets threads share a layer.
constexpr std::int32_t kHitsPerTask = 8192;

}  // namespace

Finder::Finder(const Geometry& geometry, const Seeder::Config& config, Plans& plans,
               ScanPlans& scan_plans)
    : nominal_(geometry),
      geometry_(geometry),
      slid_geometry_(geometry),
      config_(config),
      plans_(plans),
      team_(config.threads),
      workers_(config.threads),
      scan_(scan_plans, team_, workers_),
      statistics_(geometry_, config),
      resolver_(geometry_, config, index_, workers_, statistics_) {}

// Sensors that are not where they are said to be show as sure tracks that fit badly, or in a quiet
// event as no track at all. The event is then searched again with wider tolerances, for as long as
// that explains it better.
Tracks Finder::find(const Points& points, std::optional<float> mass) {
  Tracks tracks = attempt(points, mass.value_or(0), 0);
  float spread = 0, explained = statistics_.explained();
  const bool lost = index_.quiet() && index_.size >= 3 && explained == 0;
  if (lost || (capped_ == 0 && statistics_.misfit() > tuning::kSuspectMisfit)) {
    for (float wider = lost ? tuning::kMostSpread : tuning::kLeastSpread;
         wider <= tuning::kMostSpread; wider *= 2) {
      Tracks other = attempt(points, mass.value_or(0), wider);
      if (statistics_.explained() > explained) {
        tracks = std::move(other), spread = wider, explained = statistics_.explained();
      } else if (!index_.quiet()) {
        break;
      }
    }
  }
  if (mass) fit_tracks({nominal_, config_, points, {&*mass, 1}, spread}, team_, tracks);
  return tracks;
}

Tracks Finder::attempt(const Points& points, float mass, float spread) {
  index(points, mass);
  set_resolutions(spread);
  dispatch(config_.isa, [&](auto isa) { survey_hits<isa()>(geometry_, index_); });
  const std::size_t off_layer = points.x.size() - index_.size;
  for (std::size_t number = 0; number < plans_.iterations.size(); ++number) {
    iterate(number);
    // In a jet's core all of a track's candidates may have strayed onto its neighbours' hits.
    if (number == 0 && statistics_.contested() && index_.quiet()) iterate(number);
  }
  Tracks tracks = write_tracks(geometry_, config_, resolver_.finish(points));
  tracks.off_layer = off_layer;
  tracks.capped = capped_;
  tracks.scanned = std::exchange(scan_.scanned, 0);
  return tracks;
}

void Finder::index(const Points& points, float mass) {
  const auto index = [&](auto isa) { return index_hits<isa()>(nominal_, points, index_); };
  if (!dispatch(config_.isa, index)) refuse_non_finite(points);
  has_claims_ = std::isfinite(config_.max_t0) && !points.t.empty();
  if (has_claims_) claim_out_of_time(config_, mass, index_);
  capped_ = 0;
  statistics_.begin_event();
  resolver_.begin_event();
}

void Finder::set_resolutions(float spread) {
  for (std::size_t i = 0; i < geometry_.surfaces.size(); ++i) {
    Surface &layer = geometry_.surfaces[i], &slid = slid_geometry_.surfaces[i];
    adapt_resolution(nominal_.surfaces[i], index_, index_.layers[i], spread, layer);
    static_cast<Layer&>(slid) = layer;
    if (!slid.stereo) continue;
    slid.sigma_u = std::hypot(slid.sigma_u, tuning::kSlideBlurU);
    slid.sigma_v = std::hypot(slid.sigma_v, tuning::kSlideBlurV);
  }
}

void Finder::iterate(std::size_t number) {
  const Iteration& iteration = plans_.iterations[number];
  if (iteration.runs_on == RunsOn::uncrowded && index_.crowded()) return;
  if (std::exchange(has_claims_, true)) {
    dispatch(config_.isa, [&](auto isa) { drop_claimed<isa()>(geometry_, index_); });
  }
  statistics_.begin_iteration(index_);
  resolver_.begin_iteration(iteration);
  // A busy event shows which layers the caller has selected. A quiet one cannot.
  Layout layout{index_.quiet() ? LayerSet().set() : index_.present,
                {},
                index_.quiet(),
                iteration.starts_late ? statistics_.sliding() : Sliding::unknown};
  for (std::size_t i = 0; i < geometry_.surfaces.size(); ++i) {
    layout.long_strips[i] = geometry_.surfaces[i].long_strips();
  }
  if (config_.method == Seeder::Method::scan) {
    scan_.run(
        layout.present,
        [&](bool slid) { return search_in(slid ? slid_geometry_ : geometry_, iteration); },
        [&] { resolver_.resolve_sure(); });
  } else {
    const auto steps = plans_.steps(number, layout);
    for (const SeedingStep& step : *steps) {
      search(iteration, step, &step == &steps->front());
      resolver_.resolve_sure();
    }
  }
  for (Worker& worker : workers_) capped_ += std::exchange(worker.capped, 0);
  resolver_.resolve_rest();
}

Search Finder::search_in(const Geometry& geometry, const Iteration& iteration) const {
  // Holes that are much commoner than this would leave tracks no score to tell them from chance.
  const float hole_score =
      std::clamp(std::log(statistics_.hole_rate()), tuning::kHoleScore, tuning::kHoleScore / 2);
  return {geometry, config_, iteration, index_, statistics_.sliding(), hole_score};
}

void Finder::search(const Iteration& iteration, const SeedingStep& step, bool first) {
  const Search search = search_in(geometry_, iteration),
               slid_search = search_in(slid_geometry_, iteration);
  tasks_.clear();
  for (const LayerTriplets& triplets : step) {
    const std::uint32_t bins = worthwhile_bins(search, statistics_, triplets, first);
    const auto& layer = index_.layers[triplets.middle];
    const int parts = bins ? (layer.size + kHitsPerTask - 1) / kHitsPerTask : 0;
    const auto edge = [&](std::int64_t part) {
      return std::int32_t(layer.begin + layer.size * part / parts);
    };
    for (int part = 0; part < parts; ++part) {
      tasks_.push_back({&triplets, bins, edge(part), edge(part + 1)});
    }
  }
  team_.run(tasks_.size(), [&](std::size_t i, int number) {
    Worker& worker = workers_[number];
    dispatch(config_.isa, [&](auto isa) {
      find_seeds<isa()>(tasks_[i].triplets->slid() ? slid_search : search, tasks_[i], worker);
      follow_seeds<isa()>(search, *tasks_[i].triplets, worker);
    });
  });
}

}  // namespace unhelix
