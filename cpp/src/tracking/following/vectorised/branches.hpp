// Growing branches in vectors, and the hits that they have taken.
#pragma once

#include <vector>

#include "tracking/following/vectorised/kalman.hpp"
#include "tracking/search.hpp"

namespace unhelix::UNHELIX_ISA {

/// Growing branches, one a lane. See `Candidate` for the tallies that it shares with one.
struct Branches {
  Estimate estimate;
  Floats score;    ///< up to the last hit
  Floats pending;  ///< what the holes since then take off
  Floats floor;    ///< it is given up below this score
  Floats chi2;
  Floats close_calls;
  Ints layer;  ///< of the last hit
  Ints layers;
  Ints holes;
  Ints kinks;
  Ints missed;  ///< holes since the last hit that count against the track
  Ints gaps;    ///< all holes since the last hit
  Ints last;    ///< slot of the last hit
  Ints way;     ///< a hash of the last two, or 0 before its first own
  Ints trail;   ///< the last hit, in the `Trail`
  Ints origin;  ///< its `Seed` on the way in, and its `InwardLeg` on the way out
  Ints alive;
};

/// What the way in found, as seen going outward in the central field.
struct InwardLeg {
  Seed seed;
  std::int32_t trail;
  std::int32_t missed;  ///< layers before the first hit
  float curvature, curvature_variance;
  float least_curvature;  ///< as in `Candidate`
  float d0, z0, z0_variance, phi, cot_theta;
  float on_beam;
  std::int32_t kinks;
};

/// Where records lie in a vector of them, for gathering one of their fields.
template <class Record>
inline Ints places(Ints numbers) {
  static_assert(sizeof(Record) % 4 == 0);
  return numbers * int(sizeof(Record) / 4);
}

/// Fill dead lanes from the last bundle, so that vectors stay full.
inline void pack(std::vector<Branches>& bundles) {
  int alive = 0;
  for (const auto& b : bundles) alive += std::popcount(bits(b.alive));
  const std::size_t needed = (alive + kLanes - 1) / kLanes;
  std::size_t to = 0;
  Bits free = needed ? ~bits(bundles[0].alive) & kAllLanes : 0;
  for (; bundles.size() > needed; bundles.pop_back()) {
    for (Bits left = bits(bundles.back().alive); left;) {
      while (!free) free = ~bits(bundles[++to].alive) & kAllLanes;
      std::int32_t lanes[kLanes];
      std::fill_n(lanes, kLanes, -1);
      for (; free && left; free &= free - 1, left &= left - 1) {
        lanes[std::countr_zero(free)] = std::countr_zero(left);
      }
      copy_lanes(load(lanes), bundles[to], bundles.back());
    }
  }
}

/// What a bundle took on one layer. A branch's trail is a link's number times kLanes, plus its
/// lane.
struct Link {
  Ints slot, overlap;  ///< in the order in which the track left them; `overlap` is 0 if it left one
  Floats slide;
  Floats score;
  Ints previous;
  int layer;
};

class Trail {
 public:
  void clear() { links_.clear(); }

  /// Continue the trails in `mask`.
  void record(Ints& trail, Ints mask, int layer, Link link, Floats score) {
    link.score = score;
    link.previous = trail;
    link.layer = layer;
    trail = mask ? int(links_.size()) * kLanes + lane_numbers() : trail;
    links_.push_back(link);
  }

  /// Write the hits of a trail inside out. It leads back from the last hit that was taken.
  TrackHit* retrace(int at, bool outward, TrackHit* out) const {
    while (at >= 0) {
      const Link& link = links_[at / kLanes];
      const int lane = at % kLanes;
      at = link.previous[lane];
      if (outward) return write(link, lane, retrace(at, true, out));
      out = write(link, lane, out);
    }
    return out;
  }

 private:
  /// Needs room for two hits.
  static TrackHit* write(const Link& link, int lane, TrackHit* out) {
    out[0] = {link.slot[lane], 0, link.layer, link.slide[lane], link.score[lane]};
    out[1] = {link.overlap[lane], 0, link.layer, link.slide[lane], link.score[lane]};
    return out + 1 + (link.overlap[lane] > 0);
  }

  std::vector<Link> links_;
};

}  // namespace unhelix::UNHELIX_ISA
