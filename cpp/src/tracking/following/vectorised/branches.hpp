// Branches in vectors, and the hits that they have taken.
#pragma once

#include <vector>

#include "tracking/following/vectorised/kalman.hpp"
#include "tracking/search.hpp"

namespace unhelix::UNHELIX_ISA {

/// One branch a lane: a version of a track that is being followed.
struct Branches {
  Estimate estimate;   ///< Its helix and covariance at the last layer that it crossed.
  Floats score;        ///< Its score up to its last hit.
  Floats pending;      ///< What the holes since then take off that score.
  Floats floor;        ///< It is given up below this score.
  Floats chi2;         ///< The chi2 of its hits.
  Floats close_calls;  ///< About how many of its hits had a rival that fitted as well.
  Ints rank;           ///< The place of its last hit's layer in `LayerTriplets::crossed`.
  Ints layers;         ///< The number of layers that it has hits on.
  Ints holes;          ///< The number of layers without a hit between its hits.
  Ints kinks;          ///< The number of its kinks.
  Ints missed;         ///< The holes since its last hit that count against it.
  Ints gaps;           ///< All holes since its last hit.
  Ints last;           ///< The slot of its last hit.
  Ints way;            ///< A hash of its last two hits, or 0 until it takes one beyond its seed's.
  Ints trail;          ///< Its last hit, as a place in the `Trail`.
  Ints origin;         ///< The number of its `Seed` on the way in, and of its `InwardLeg` after.
  Ints alive;          ///< The lane holds a branch.
};

/// What the way in found at the beam, as seen going outward in the central field.
struct InwardLeg {
  Seed seed;                            ///< The seed that it began with.
  std::int32_t trail;                   ///< Its innermost hit, as a place in the `Trail`.
  std::int32_t missed;                  ///< The layers without a hit before that one.
  float curvature, curvature_variance;  ///< Its curvature in 1/mm, and the variance of that.
  float sharpened, sharpened_variance;  ///< The same, given how near the beam such tracks pass.
  float least_curvature;                ///< As in `Candidate`.
  float d0, z0, z0_variance;            ///< Its impact parameters in mm, and the variance of z0.
  float phi;                            ///< Its azimuth.
  float cot_theta, cot_theta_variance;  ///< Its slope, and the variance of that.
  float on_beam;                        ///< What it scores for pointing at the beam.
  std::int32_t kinks;                   ///< The number of its kinks.
};

/// Where records lie in a vector of them, for gathering one of their fields.
template <class Record>
inline Ints places(Ints numbers) {
  static_assert(sizeof(Record) % 4 == 0);
  return numbers * int(sizeof(Record) / 4);
}

/// Fill dead lanes from the last vector, so that vectors stay full.
inline void pack(std::vector<Branches>& all) {
  int alive = 0;
  for (const auto& b : all) alive += std::popcount(bits(b.alive));
  const std::size_t needed = (alive + kLanes - 1) / kLanes;
  std::size_t to = 0;
  Bits free = needed ? ~bits(all[0].alive) & kAllLanes : 0;
  for (; all.size() > needed; all.pop_back()) {
    for (Bits left = bits(all.back().alive); left;) {
      while (!free) free = ~bits(all[++to].alive) & kAllLanes;
      std::int32_t lanes[kLanes];
      std::fill_n(lanes, kLanes, -1);
      for (; free && left; free &= free - 1, left &= left - 1) {
        lanes[std::countr_zero(free)] = std::countr_zero(left);
      }
      copy_lanes(load(lanes), all[to], all.back());
    }
  }
}

/// What a vector of branches took on one layer. A place in the `Trail` is a link's number times
/// kLanes, plus a lane.
struct Link {
  Ints slot, overlap;  ///< The hits, in the track's order. `overlap` is 0 if it left only one.
  Floats slide;        ///< How far they have slid, in mm.
  Floats score;        ///< What they added to the score.
  Ints previous;       ///< The place of the hit that was taken before.
  int layer;           ///< The layer, as a place in `Geometry::surfaces`.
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
