#include "unhelix/seeder.hpp"

#include <mutex>
#include <stdexcept>
#include <string>

#include "tracking/finder.hpp"
#include "tracking/fit/fit.hpp"
#include "unhelix/floating_point.hpp"

namespace unhelix {

struct Seeder::State {
  State(const Tracker& tracker, const Config& settings)
      : geometry(tracker), config(settings), plans(geometry, config) {}

  Tracks search(const Points& points, std::optional<float> mass);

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
  if (!std::isnormal(config.field) || !(config.min_pt > 0) || config.threads < 1) {
    throw std::invalid_argument("the seeder needs a field, a positive min_pt and a thread");
  }
  const QuietFloatingPoint quiet;
  state_ = std::make_unique<State>(tracker, config);
}

Seeder::~Seeder() = default;

Tracks Seeder::State::search(const Points& points, std::optional<float> mass) {
  if (points.y.size() != points.x.size() || points.z.size() != points.x.size()) {
    throw std::invalid_argument("x, y and z must be equally long");
  }
  if (points.x.size() > kMaxPoints) {
    throw std::invalid_argument("an event may have up to " + std::to_string(kMaxPoints) +
                                " hits, got " + std::to_string(points.x.size()));
  }
  const QuietFloatingPoint quiet;
  auto finder = borrow();
  Tracks tracks = finder->find(points, mass);
  give_back(std::move(finder));
  return tracks;
}

Tracks Seeder::find(const Points& points) const { return state_->search(points, std::nullopt); }

static void check_mass(float mass) {
  if (!(mass >= 0 && mass < 1e4f)) {
    throw std::invalid_argument("mass must be between 0 and 10000 GeV, got " +
                                std::to_string(mass));
  }
}

Tracks Seeder::fit(const Points& points, float mass) const {
  check_mass(mass);
  return state_->search(points, mass);
}

static Tracks fit_lists(const FitInput& input, const HitLists& lists) {
  for (const float mass : input.masses) check_mass(mass);
  const QuietFloatingPoint quiet;
  Tracks tracks = tracks_of(input.geometry, input.config.isa, input.points, lists);
  if (input.masses.size() != 1 && input.masses.size() != tracks.size()) {
    throw std::invalid_argument("there must be one mass, or one for each track");
  }
  Team alone(1);
  fit_tracks(input, alone, tracks);
  return tracks;
}

Tracks Seeder::refit(const Points& points, const HitLists& lists,
                     std::span<const float> masses) const {
  return fit_lists({state_->geometry, state_->config, points, masses}, lists);
}

Tracks Seeder::residuals(const Points& points, const HitLists& lists, float mass,
                         std::span<const float> extra_variances) const {
  const Geometry& geometry = state_->geometry;
  if (extra_variances.size() != geometry.surfaces.size()) {
    throw std::invalid_argument("there must be an extra variance for each layer");
  }
  Tracks tracks =
      fit_lists({geometry, state_->config, points, {&mass, 1}, 0, true, extra_variances}, lists);
  for (auto& layer : tracks.layers) layer = std::uint8_t(geometry.surfaces[layer].number);
  return tracks;
}

}  // namespace unhelix
