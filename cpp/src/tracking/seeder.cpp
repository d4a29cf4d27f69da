#include "unhelix/seeder.hpp"

#include <mutex>
#include <numeric>
#include <stdexcept>

#include "tracking/checks.hpp"
#include "tracking/finder.hpp"
#include "tracking/fit/fit.hpp"
#include "tracking/fit/return_hits.hpp"
#include "tracking/selection.hpp"
#include "tracking/timing.hpp"
#include "unhelix/floating_point.hpp"

namespace unhelix {

namespace {

/// Scattering goes with the curvature throughout. So no field is taken as one in which a particle
/// of `min_pt` has a radius of 10 km, which no tracker can measure.
Seeder::Config with_some_field(Seeder::Config config) {
  constexpr float kStraight = 1e-7f;
  if (config.field == 0) config.field = kStraight * config.min_pt / kGeVPerTeslaMm;
  return config;
}

}  // namespace

struct Seeder::State {
  State(const Tracker& tracker, const Config& settings)
      : geometry(tracker, settings.field != 0),
        config(with_some_field(settings)),
        plans(geometry, config) {}

  Tracks search(const Points& points, std::optional<float> mass);
  Tracks fit_lists(const FitInput& input, const HitLists& lists) const;

  /// Put tracks into the caller's terms.
  Tracks published(Tracks tracks) const {
    for (auto& layer : tracks.layers) layer = std::uint8_t(geometry.surfaces[layer].number);
    if (geometry.field.none) forget_momenta(tracks);
    return tracks;
  }

  std::unique_ptr<Finder> borrow() {
    const std::lock_guard lock(mutex);
    if (idle.empty()) return std::make_unique<Finder>(geometry, config, plans, scan_plans);
    auto finder = std::move(idle.back());
    idle.pop_back();
    return finder;
  }

  void give_back(std::unique_ptr<Finder> finder) {
    const std::lock_guard lock(mutex);
    idle.push_back(std::move(finder));
  }

  const Geometry geometry;
  const Config config;
  Plans plans;
  ScanPlans scan_plans;
  std::mutex mutex;
  std::vector<std::unique_ptr<Finder>> idle;
};

Seeder::Seeder(const Tracker& tracker, const Config& config) {
  const bool has_field = std::isnormal(config.field) || config.field == 0;
  if (!has_field || !(config.min_pt > 0) || !(config.max_t0 >= 0) || config.threads < 1) {
    throw std::invalid_argument(
        "the seeder needs a finite field, a positive min_pt and max_t0, and a thread");
  }
  const QuietFloatingPoint quiet;
  state_ = std::make_unique<State>(tracker, config);
}

Seeder::~Seeder() = default;

Tracks Seeder::State::search(const Points& points, std::optional<float> mass) {
  const QuietFloatingPoint quiet;
  check_points(points);
  auto finder = borrow();
  Tracks tracks = finder->find(points, mass);
  give_back(std::move(finder));
  const float assumed = mass.value_or(kPionMass);
  fill_times(geometry, config, points, {&assumed, 1}, tracks);
  apply_limits(config, tracks);
  return published(std::move(tracks));
}

Tracks Seeder::find(const Points& points) const { return state_->search(points, std::nullopt); }

Tracks Seeder::fit(const Points& points, float mass) const {
  check_mass(mass);
  return state_->search(points, mass);
}

Tracks Seeder::State::fit_lists(const FitInput& input, const HitLists& lists) const {
  for (const float mass : input.masses) check_mass(mass);
  const QuietFloatingPoint quiet;
  check_points(input.points);
  Tracks tracks = tracks_of(geometry, config.isa, input.points, lists);
  if (input.masses.size() != 1 && input.masses.size() != tracks.size()) {
    throw std::invalid_argument("there must be one mass, or one for each track");
  }
  Team alone(1);
  std::optional<ReturnHits> later;
  if (!input.residuals) later.emplace(geometry, input.points, config.beam_z, tracks);
  fit_tracks(input, alone, tracks);
  if (later) later->restore(tracks);
  fill_times(geometry, config, input.points, input.masses, tracks);
  return published(std::move(tracks));
}

Tracks Seeder::refit(const Points& points, const HitLists& lists,
                     std::span<const float> masses) const {
  return state_->fit_lists({state_->geometry, state_->config, points, masses}, lists);
}

Tracks Seeder::residuals(const Points& points, const HitLists& lists, float mass,
                         std::span<const float> extra_variances) const {
  const Geometry& geometry = state_->geometry;
  if (extra_variances.size() != geometry.surfaces.size()) {
    throw std::invalid_argument("there must be an extra variance for each layer");
  }
  return state_->fit_lists({geometry, state_->config, points, {&mass, 1}, 0, true, extra_variances},
                           lists);
}

std::vector<std::int32_t> Seeder::layers_of(const Points& points) const {
  const QuietFloatingPoint quiet;
  check_points(points);
  std::vector<std::int32_t> layers(points.x.size());
  std::iota(layers.begin(), layers.end(), 0);
  std::vector<std::uint8_t> places(layers.size());
  const Geometry& geometry = state_->geometry;
  dispatch(state_->config.isa,
           [&](auto isa) { find_layers<isa()>(geometry, points, layers, places); });
  std::ranges::transform(places, layers.begin(), [&](std::size_t place) {
    return place < geometry.surfaces.size() ? geometry.surfaces[place].number : -1;
  });
  return layers;
}

}  // namespace unhelix
