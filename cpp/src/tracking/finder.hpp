// The iterations over one event.
#pragma once

#include <optional>
#include <vector>

#include "tracking/resolution/ambiguity.hpp"
#include "tracking/team.hpp"

namespace unhelix {

/// Finds the tracks of one event at a time, and keeps its memory for the next: fresh pages would
/// cost as much as the search.
class Finder {
 public:
  Finder(const Geometry& geometry, const Seeder::Config& config, Plans& plans);

  /// The tracks of an event, fitted if there is a mass.
  Tracks find(const Points& points, std::optional<float> mass);

 private:
  /// Search with `spread` mm added to every resolution, in quadrature.
  Tracks attempt(const Points& points, float spread);
  void index(const Points& points);
  void run(std::size_t number);
  std::uint32_t worthwhile_bins(const Iteration& iteration, const LayerTriplets& triplets) const;
  void search(const Iteration& iteration, const SeedingStep& step, bool first);

  const Geometry& nominal_;
  Geometry geometry_;       ///< with the resolutions of the current attempt
  Geometry slid_geometry_;  ///< as a seed sees it, if it ends on a point that has slid
  const Seeder::Config& config_;
  Plans& plans_;
  HitIndex index_;
  std::vector<bool> present_;  ///< layers that the event has hits on
  bool sparse_ = false;        ///< as in `Layout`
  bool crowded_ = false;       ///< see `Iteration::worth`
  bool searched_ = false;      ///< an iteration has claimed hits
  Team team_;
  std::vector<Worker> workers_;  ///< one for each of its members
  std::vector<Task> tasks_;
  AmbiguityResolver resolver_;
  std::size_t capped_ = 0;
};

}  // namespace unhelix
