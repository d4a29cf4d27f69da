// Taking the doubtful ends off a candidate.
#pragma once

#include <span>

#include "tracking/search.hpp"

namespace unhelix {

/// The score that marks a seed's own hit, which always stays.
inline constexpr float kSeedHit = 1e3f;

struct Trimmed {
  std::int32_t hits, layers;
  float weak;   ///< as `Candidate::weak_hits`
  float least;  ///< the lowest score
};

/// A track that has stopped, or not yet started, goes on with whatever chance offers, and one that
/// has decayed with its daughter. Such hits may be worth following and yet not worth keeping. Those
/// that stay move to the front. The supports are added to the first and the last hit's score.
Trimmed trim(std::span<TrackHit> hits, const Iteration& iteration, float first_support,
             float last_support);

}  // namespace unhelix
