// The iterations over one event.
#pragma once

#include <optional>
#include <vector>

#include "tracking/resolution/ambiguity.hpp"
#include "tracking/seeds/scan.hpp"
#include "tracking/team.hpp"

namespace unhelix {

/// Finds the tracks of one event at a time, and keeps its memory for the next: fresh pages would
/// cost as much as the search.
class Finder {
 public:
  Finder(const Geometry& geometry, const Seeder::Config& config, Plans& plans,
         ScanPlans& scan_plans);

  /// The tracks of an event, fitted if there is a mass.
  Tracks find(const Points& points, std::optional<float> mass);

 private:
  /// Search with `spread` mm added to every resolution, in quadrature.
  Tracks attempt(const Points& points, float mass, float spread);
  void index(const Points& points, float mass);
  void set_resolutions(float spread);
  void iterate(std::size_t number);
  Search search_in(const Geometry& geometry, const Iteration& iteration) const;
  void search(const Iteration& iteration, const SeedingStep& step, bool first);

  const Geometry& nominal_;
  Geometry geometry_;       ///< The layers with the resolutions of the current attempt.
  Geometry slid_geometry_;  ///< The layers as a seed sees them if it ends on a point that has slid.
  const Seeder::Config& config_;
  Plans& plans_;
  HitIndex index_;
  bool has_claims_ = false;  ///< Hits have been claimed, and are still in the index.
  Team team_;
  std::vector<Worker> workers_;  ///< One for each member of the team.
  std::vector<Task> tasks_;
  Scan scan_;
  EventStatistics statistics_;
  AmbiguityResolver resolver_;
  std::size_t capped_ = 0;
};

}  // namespace unhelix
