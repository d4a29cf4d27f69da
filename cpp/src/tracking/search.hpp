// What passes between the stages of an iteration: seeds, and the candidates that they grow into.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "tracking/geometry/hit_index.hpp"
#include "tracking/seeds/plan.hpp"

namespace unhelix {

/// What seeding and following read.
struct Search {
  const Geometry& geometry;      ///< The layers, with the resolutions of this event's hits.
  const Seeder::Config& config;  ///< The user's settings.
  const Iteration& iteration;    ///< The helices that are looked for.
  const HitIndex& index;         ///< The hits that are left.
  Sliding sliding;               ///< Whether this event's stereo points have slid.
  float hole_score;              ///< The log of this event's rate of holes.
};

/// One thread's share of a seeding step: the seeds around some hits of a middle layer.
struct Task {
  const LayerTriplets* triplets;  ///< The middle layer and its partners.
  std::uint32_t bins;             ///< A bit for each bin of the middle layer that is searched.
  std::int32_t begin, end;        ///< The middle hits lie in this range of slots.
};

/// Three hits on a helix. Its score holds if the middle hit is some track's.
struct Seed {
  std::int32_t inner, middle, outer;      ///< The slots of its hits.
  std::int32_t inner_layer, outer_layer;  ///< The middle layer is that of its `LayerTriplets`.
  float score;                            ///< The log of the odds against chance.
  float on_beam;             ///< The part of the score that it owes to pointing at the beam.
  float curvature;           ///< Positive if it turns left going outward, in 1/mm.
  float curvature_variance;  ///< The variance of the curvature, in 1/mm2.
  float slide;               ///< How far the outer hit has slid, as in `TrackHit`.
};

/// A hit of a candidate.
struct TrackHit {
  std::int32_t slot;    ///< Its place in the index.
  std::int32_t point;   ///< Its place in the event.
  std::int32_t layer;   ///< Its layer, as a place in `Geometry::surfaces`.
  float slide;          ///< How far it has slid along its strips if it is a stereo point, in mm.
  float score;          ///< What it added to the candidate's score.
  bool merged = false;  ///< A second track crossed it too.
};

/// A seed that was followed inward and outward. Parameters are at the closest approach to the beam.
struct Candidate {
  float score;                  ///< The log of the odds against chance.
  std::int32_t first_hit;       ///< Where its hits begin in `Worker::hits`. They go inside out.
  std::int32_t hits;            ///< The number of its hits.
  std::int32_t middle_layer;    ///< The middle layer of its seed.
  std::int32_t layers;          ///< The number of layers that it has hits on.
  std::int32_t holes;           ///< The layers without a hit between its first hit and its last.
  std::int32_t missed_inside;   ///< The layers without a hit before its first.
  std::int32_t missed_outside;  ///< The layers without a hit after its last, up to `kMaxMissed`.
  std::int32_t kinks;           ///< The number of its kinks and hard photons.
  std::int32_t trimmed;         ///< The layers whose hits were too doubtful to keep.
  float seed_score;             ///< The score of its seed.
  float least_hit_score;        ///< The lowest score of a hit that is not its seed's.
  float since_kink;             ///< The score that it has gained since its last kink.
  float weak_hits;              ///< About how many of its hits chance explains as well.
  float close_calls;            ///< About how many of its hits had a rival that fitted as well.
  float on_beam;                ///< The part of the score that it owes to pointing at the beam.
  float curvature;              ///< In the central field, positive if it turns left, in 1/mm.
  float curvature_error;        ///< The standard deviation of the curvature, in 1/mm.
  float least_curvature;        ///< The smallest size that the curvature may well have, in 1/mm.
  float d0, z0;                 ///< Its impact parameters, in mm.
  float z0_error;               ///< The standard deviation of z0, in mm.
  float phi, cot_theta;         ///< Its direction.
  float chi2;                   ///< The chi2 of its hits, against the finder's wide tolerances.

  int ndf() const { return 2 * (layers + trimmed) - 5; }
};

/// Memory that a stage keeps between calls. Its type depends on the vector width.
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
  std::vector<Seed> seeds;            ///< The seeds of its current task.
  std::vector<Candidate> candidates;  ///< The candidates of all its tasks.
  std::vector<TrackHit> hits;         ///< The hits of those candidates.
  std::size_t capped = 0;             ///< The searches that a cap on the work cut short.
  Scratchpad ring_scratch, peak_scratch, seed_scratch, following_scratch;
};

/// Replace the worker's seeds by those of a task.
template <Isa isa>
void find_seeds(const Search& search, const Task& task, Worker& worker);

/// Follow the worker's seeds inward, then outward, and append those that might be tracks.
template <Isa isa>
void follow_seeds(const Search& search, const LayerTriplets& triplets, Worker& worker);

}  // namespace unhelix
