// The probability that a candidate is one particle's.
//
// The finder's score, the share of hits that are on tracks and the places of the collisions give
// the odds against chance, from the event alone. A small network then allows for what those leave
// out, such as a track that goes on with its own secondary. Its inputs describe no detector.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "tracking/search.hpp"

namespace unhelix {

/// What the rest of the event says about a candidate.
struct Context {
  float prior =
      0;  ///< log of the share of its middle layer's hits that are on the iteration's tracks
  float vertex = 0;        ///< see `BeamProfile::score`
  float troubled = 0;      ///< the share of the event's sure tracks that kink or stop
  float pt = 0;            ///< GeV
  int overlaps = 0;        ///< second hits on overlapping sensors
  int shared = 0;          ///< hits that a better candidate took
  float softness = 0;      ///< its curvature over the iteration's greatest
  bool soft = false;       ///< it is of a later prompt iteration
  bool far = false;        ///< as in `Iteration`
  bool displaced = false;  ///< it is of an iteration without the beam constraint
};

/// The network's inputs, each of order one.
using Evidence = std::array<float, 27>;

inline float logistic(float x) { return 1 / (1 + std::exp(-std::max(x, -30.f))); }

Evidence evidence(const Candidate& candidate, const Context& context);
template <Isa isa>
float probability(const Evidence& evidence);

/// Where along the beam an event's tracks start.
class BeamProfile {
 public:
  explicit BeamProfile(const Seeder::Config& config);

  void clear();
  void add(float z0, float error);
  /// Call between `add` and `score`.
  void finish();
  /// Log of the density of tracks at `z0` over an even spread, without this track if it was
  /// `added`.
  float score(float z0, float error, bool added) const;

 private:
  static constexpr int kBins = 4096;

  int bin(float z0) const;

  float low_, bins_per_mm_;
  std::vector<int> counts_, below_;
  int total_ = 0;
  float unseen_ = 0;  ///< the share of tracks from collisions that these do not mark
};

}  // namespace unhelix
