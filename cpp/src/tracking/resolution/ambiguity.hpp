// Ambiguity resolution: the best candidates take their hits first, and become tracks.
#pragma once

#include <span>
#include <vector>

#include "tracking/resolution/event_statistics.hpp"
#include "tracking/resolution/probability.hpp"

namespace unhelix {

/// The tracks of an event, and the hits that they refer to.
struct Resolved {
  std::vector<Accepted> tracks;
  std::vector<TrackHit> hits;

  std::span<const TrackHit> hits_of(const Candidate& track) const {
    return std::span(hits).subspan(track.first_hit, track.hits);
  }
};

class AmbiguityResolver {
 public:
  AmbiguityResolver(const Geometry& geometry, const Seeder::Config& config, HitIndex& index,
                    std::vector<Worker>& workers, EventStatistics& statistics);

  void begin_event();
  void begin_iteration(const Iteration& iteration);
  /// Take the workers' new candidates, and accept those that no later seeding step can better.
  void resolve_sure();
  /// Decide on the remaining candidates, at the end of an iteration.
  void resolve_rest();
  /// Remove duplicates and add the doubtful tracks, at the end of an event.
  const Resolved& finish(const Points& points);

 private:
  /// A candidate of some worker's.
  struct Entry {
    float odds;          ///< The log of its odds, as far as they are known yet.
    std::uint32_t hash;  ///< A hash of its hits, which breaks ties.
    std::int32_t worker, candidate;
  };

  const Candidate& candidate_of(const Entry& entry) const;
  std::span<const TrackHit> hits_of(const Entry& entry) const;
  int shared_hits(const Entry& entry) const;
  bool keeps_enough_hits(const Entry& entry, Accepted& track) const;
  void keep(const Entry& entry, Accepted track, std::vector<Accepted>& among);
  void accept(const Entry& entry, const Accepted& track);
  void accept_all(std::span<Entry> entries);
  void assess(Accepted& track, bool counted) const;
  void mark_merged(std::size_t points);
  void admit_doubtful(std::size_t points);

  const Geometry& geometry_;
  const Seeder::Config& config_;
  HitIndex& index_;
  std::vector<Worker>& workers_;
  EventStatistics& statistics_;
  const Iteration* iteration_ = nullptr;
  std::vector<std::size_t> seen_;  ///< How many candidates of each worker have been taken.
  std::vector<Entry> sure_, waiting_;
  Resolved resolved_;
  std::size_t iteration_begin_ = 0;  ///< The first track of this iteration.
  /// The points that a track had to leave to a better one, and had nothing in place of.
  std::vector<std::int32_t> contested_;
  std::vector<Accepted> doubtful_;  ///< These are more likely chance than not, and take no hits.
};

}  // namespace unhelix
