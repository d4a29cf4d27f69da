// The steps of an iteration: seed helices and growing them into candidates.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tracking/geometry/hit_index.hpp"
#include "tracking/seeds/plan.hpp"

namespace unhelix {

/// What every step of an iteration reads.
struct Search {
  const Geometry& geometry;
  const Seeder::Config& config;
  const Iteration& iteration;
  const HitIndex& index;
  const std::vector<bool>& present;  ///< layers that the event has hits on
  Sliding sliding;
  float hole_score;       ///< the log of this event's rate of holes
  float drop_score;       ///< not worth growing further
  float curvature_noise;  ///< the share by which the curvature may change on a layer
  float low_z0, high_z0;  ///< where tracks can start, mm
};

/// Triplets around the hits in slots [begin, end) and in some bins of a triplets's middle layer.
struct Task {
  const LayerTriplets* triplets;
  std::uint32_t bins;
  std::int32_t begin, end;
};

/// Three hits on a helix. Scores are logs of the odds that hits are a track's and not there by
/// chance, given that the middle one is some track's.
struct Seed {
  std::int32_t inner, middle, outer;      ///< slots
  std::int32_t inner_layer, outer_layer;  ///< the middle one is the triplets's
  float score;
  float on_beam;  ///< the part of the score that it owes to pointing at the beam
  float curvature, curvature_variance;  ///< going outward; 1/mm, 1/mm2
  float slide;                          ///< of the outer hit, as in `TrackHit`
};

struct TrackHit {
  std::int32_t slot, point;  ///< in the index, and in the event
  std::int32_t layer;
  float slide;  ///< of a stereo point along its strips, mm
  float score;  ///< what it added to its candidate's
};

struct Candidate {
  float score;
  std::int32_t first_hit, hits;  ///< in `Worker::hits`, inside out
  std::int32_t middle_layer;     ///< of its seed
  std::int32_t layers;           ///< that it has hits on
  std::int32_t holes;            ///< layers without a hit, between its first and its last
  std::int32_t missed_inside;    ///< likewise before its first, up to `tuning::kMaxMissed`
  std::int32_t missed_outside;   ///< and after its last
  std::int32_t kinks;
  std::int32_t trimmed;  ///< layers whose hits were too doubtful to keep
  float seed_score;
  float least_hit_score;   ///< of its further hits
  float since_kink;        ///< score gained since the last of those
  float weak_hits;         ///< about how many hits chance explains as well
  float close_calls;       ///< about how many hits had a rival that fitted as well
  float on_beam;           ///< the part of the score that it owes to coming from the beam line
  float curvature;         ///< in the central field, positive if it turns left going outward, 1/mm
  float least_curvature;   ///< the smallest size that it may well have
  float d0, z0, z0_error;  ///< mm
  float phi, cot_theta, chi2;

  int ndf() const { return 2 * (layers + trimmed) - 5; }
};

/// Memory that a step keeps between calls. Its type depends on the vector width.
class Scratchpad {
 public:
  template <class T>
  T& as() {
    if (!memory_) memory_ = std::make_shared<T>();
    return *static_cast<T*>(memory_.get());
  }

 private:
  std::shared_ptr<void> memory_;
};

/// What one thread has found in an iteration.
struct Worker {
  std::vector<Seed> seeds;  ///< of the current task
  std::vector<Candidate> candidates;
  std::vector<TrackHit> hits;
  std::size_t capped = 0;
  Scratchpad seed_scratch, following_scratch;
};

/// Make the seed helices of a task.
template <Isa isa>
void find_seeds(const Search& search, const Task& task, Worker& worker);

/// Grow the seeds inward, then outward, and append those that might be tracks.
template <Isa isa>
void follow_seeds(const Search& search, const LayerTriplets& triplets, Worker& worker);

}  // namespace unhelix
