// What the tracks found so far show about an event. Later seeding steps adapt to it, and it is part
// of each track's probability.
#pragma once

#include <span>
#include <vector>

#include "tracking/resolution/beam_profile.hpp"
#include "tracking/search.hpp"

namespace unhelix {

class EventStatistics {
 public:
  /// A candidate that still waits for a decision.
  struct Waiting {
    int middle_layer;  ///< The middle layer of its seed.
    float score;       ///< Its score.
  };

  EventStatistics(const Geometry& geometry, const Seeder::Config& config);

  void begin_event();
  void begin_iteration(const HitIndex& index);
  /// Count a track that has taken these hits.
  void add(const Iteration& iteration, const Candidate& track, std::span<const TrackHit> hits);
  /// Work out `prior`, once all candidates of an iteration are known.
  void estimate_priors(const HitIndex& index, std::span<const Waiting> waiting);

  /// The number of a layer's hits that no track has taken.
  int left_on(int layer) const { return left_[layer]; }
  /// The share of crossings that leave no hit.
  float hole_rate() const;
  Sliding sliding() const;
  /// The share of the prompt tracks that kink or stop.
  float troubled() const;
  /// The log of the share of a layer's hits that are on this iteration's tracks.
  float prior(int layer) const { return priors_[layer]; }
  /// Whether a track of this iteration is in the core of a jet, and had rivals for its hits.
  bool contested() const { return counts_.contested; }
  /// The summed scores of the sure tracks, beyond what makes them sure.
  float explained() const { return counts_.explained; }
  /// The share of the sure, stiff tracks that fit badly, less what may be a fluctuation.
  float misfit() const;

  BeamProfile beam;  ///< Where along the beam the tracks start.

 private:
  struct Counts {
    int prompt = 0, troubled = 0;
    int crossings = 0, holes = 0;
    int stereo_hits = 0, slid_hits = 0;
    int stiff = 0, misfitting = 0;
    float explained = 0;
    bool contested = false;
  };

  const Geometry& geometry_;
  Counts counts_;
  std::vector<int> left_;
  std::vector<float> priors_;
};

/// Whether a candidate is stiff enough to lie in the core of a jet.
bool in_jet(const Candidate& candidate);

}  // namespace unhelix
