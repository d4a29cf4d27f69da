// Which candidates become tracks: the best claim their hits first.
#pragma once

#include <span>
#include <vector>

#include "tracking/resolution/probability.hpp"
#include "tracking/search.hpp"

namespace unhelix {

/// A candidate with the hits that it was left.
struct Accepted {
  Candidate candidate;  ///< its hits are in `AmbiguityResolver::hits_`
  Context context;
  float probability = 0;
};

class AmbiguityResolver {
 public:
  AmbiguityResolver(const Geometry& geometry, const Seeder::Config& config, HitIndex& index,
                    std::vector<Worker>& workers);

  void begin_event();
  void begin_iteration(const Iteration& iteration);
  /// Take the workers' new candidates. Those that no later step can better claim their hits.
  void resolve_sure();
  /// At the end of an iteration.
  void resolve_rest();
  /// At the end of the event.
  Tracks tracks(const Points& points);

  // What the tracks so far show about the event.
  int left_on(int layer) const { return left_[layer]; }
  float hole_rate() const;
  Sliding sliding() const;
  /// Whether any of this iteration's is in the core of a jet.
  bool contested() const;
  /// The log of the odds of all of them together.
  float explained() const;
  /// The share of the prompt ones that fit badly, less what may be chance.
  float misfit() const;
  /// Where along the beam this iteration's tracks can start.
  std::pair<float, float> beam_region() const;

 private:
  struct Entry {
    float odds;          ///< their logarithm, as far as it is known yet
    std::uint32_t hash;  ///< of its hits; it breaks ties
    std::int32_t worker, candidate;
  };

  struct Tally {
    int crossings = 0, holes = 0;
  };

  const Candidate& candidate_of(const Entry& entry) const;
  std::span<const TrackHit> hits_of(const Entry& entry) const;
  void rank(std::span<Entry> entries) const;
  int shared_hits(const Entry& entry) const;
  bool keeps_enough_hits(const Entry& entry, Accepted& claim) const;
  void keep(const Entry& entry, const Accepted& claim, bool exclusive);
  void claim_all(std::span<Entry> entries);
  void estimate_priors();
  void assess(Accepted& claim, bool counted) const;
  void admit_doubtful(std::size_t points);

  const Geometry& geometry_;
  const Seeder::Config& config_;
  HitIndex& index_;
  std::vector<Worker>& workers_;
  const Iteration* iteration_ = nullptr;
  std::vector<std::size_t> seen_;  ///< candidates of each worker
  std::vector<Entry> fresh_, waiting_;
  std::vector<int> left_;      ///< unclaimed hits on each layer
  std::vector<float> priors_;  ///< log of the share of each layer's hits on this iteration's tracks
  BeamProfile beam_;
  std::vector<Accepted> accepted_;
  std::size_t iteration_begin_ = 0;  ///< this iteration's first claim
  std::vector<Accepted> doubtful_;   ///< more likely chance than not, so their hits stay free
  std::size_t exclusive_ =
      0;  ///< accepted before those were admitted, whatever `min_probability` is
  std::vector<TrackHit> hits_;
  std::vector<float> starts_;  ///< z0 of the tracks that measure it well
  int prompt_ = 0, troubled_ = 0, stereo_hits_ = 0, slid_hits_ = 0;
  Tally stiff_, soft_;
};

}  // namespace unhelix
