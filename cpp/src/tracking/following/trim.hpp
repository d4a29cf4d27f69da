// Taking the doubtful ends off a candidate.
#pragma once

#include <span>

#include "tracking/search.hpp"

namespace unhelix {

/// The score that marks a seed's own hit, which always stays.
inline constexpr float kSeedHit = 1e3f;

struct Trimmed {
  std::int32_t hits, layers;  ///< The numbers of hits and of layers that stay.
  float weak;                 ///< About how many of those hits chance explains as well.
  float least;                ///< The lowest score among them.
};

/// A track that has stopped, or not yet started, goes on with whatever chance offers, and one that
/// has decayed with its daughter. Such hits may be worth following and yet not worth keeping. Those
/// that stay move to the front. `first_support` is added to the first hit's score.
Trimmed trim(std::span<TrackHit> hits, const Iteration& iteration, float first_support);

}  // namespace unhelix
