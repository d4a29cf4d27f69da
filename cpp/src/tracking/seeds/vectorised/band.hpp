// Where the partners of a batch of middle hits can lie, and a copy of just that part of a layer.
//
// A circle meets the radial line at radius r at an angle whose sine is `bend * r + lean / r`, where
// `bend` is half its curvature and `lean` is close to its impact parameter. The chord between its
// points at r and r' misses the axis by `bend * r * r' + lean`.
#pragma once

#include "physics/vectorised/matter.hpp"
#include "tracking/geometry/vectorised/scanner.hpp"
#include "tracking/geometry/vectorised/slide.hpp"
#include "tracking/search.hpp"
#include "tracking/vectorised/scores.hpp"

namespace unhelix::UNHELIX_ISA {

/// Lists are cut into blocks of this many at every vector width, so that their order is the same.
inline constexpr int kBlock = 16;

template <class T>
void make_room(std::vector<T>& column, std::size_t size) {
  if (column.size() < size + 2 * kBlock) column.resize(2 * (size + kBlock));
}

/// Middle hits that lie close in v and in azimuth. The last is repeated to fill a block.
struct Middles {
  static constexpr int kMost = 192;
  template <class T>
  using Column = T[kMost + 2 * kBlock];

  int count = 0;              ///< The number of hits.
  Column<std::int32_t> slot;  ///< Their slots.
  Column<float> x, y;         ///< Their places from the beam, in mm.
  Column<float> r, z, turns;  ///< Their places from the z axis, in mm and in turns of azimuth.
  Column<float> lean;  ///< The largest lean that a track of the iteration can have there, in mm.
  Column<float>
      kink;  ///< The variance of the azimuth per squared bend, at normal incidence, in mm2.
};

/// The bends that are looked for, with their sign, 1/mm.
struct Bends {
  float low, high;

  float most() const { return std::max(-low, high); }
};

/// Variance of the azimuth per radiation length crossed, for a track of this bend and cot(theta).
inline Floats azimuthal_scattering(Floats bend, Floats t, float field) {
  const Particle particle(2 * bend, t, field);
  return particle.scattering(tuning::kScatterMass) * particle.secant2();
}

/// What to pair the middle hits with.
struct DoubletSearch {
  int middle, layer;      ///< The middle layer, and the partners'.
  bool outward;           ///< The partners lie further out.
  float low_z0, high_z0;  ///< The tracks come from this range, in mm.
  Bends bends;            ///< The tracks have these bends.
  bool slid;              ///< As in `Partner`.
};

/// A band: the hits of a layer that a batch of middle hits can make doublets with, by azimuth. The
/// window of one middle hit is a vector or two of them.
class Band {
 public:
  void collect(const Search& search, const Middles& middles, const DoubletSearch& wanted,
               std::size_t& capped) {
    const auto& layer = search.index.layers[wanted.layer];
    lap_ = (layer.size + kBlock - 1) / kBlock * kBlock;
    aim(search, middles, wanted);
    copy(search.index, layer);
    locate(middles, capped);
  }

  std::vector<float> r, z;         ///< The places of its hits, in mm.
  std::vector<std::int32_t> slot;  ///< Their slots.
  int scanned = 0;                 ///< The sum of the windows' sizes.

  // For each middle hit.
  Middles::Column<std::int32_t> begin, end;                     ///< Its window's range in the band.
  Middles::Column<float> low_z, low_slope, high_z, high_slope;  ///< As in `Window`.
  Middles::Column<float> least_step, most_step;  ///< How far its partners are in radius, in mm.

 private:
  /// asin for an upper bound on a window, from 0 to 1.
  static Floats wide_asin(Floats h) {
    const Floats sine = at_most(h, 1), sine2 = sine * sine;
    return sine * (1 + sine2 * (0.17f + 0.4f * sine2 * sine2));
  }

  /// The partners of a hit lie between its lines to the two ends of the beam region.
  Window window(const Search& search, const Middles& middles, const DoubletSearch& wanted,
                int first) {
    const Surface& own = search.geometry.surfaces[wanted.middle];
    const Surface& s = search.geometry.surfaces[wanted.layer];
    const Floats at_r = load(middles.r + first), at_z = load(middles.z + first);
    const float centre_z0 = 0.5f * (wanted.low_z0 + wanted.high_z0);
    const float half_z0 = 0.5f * (wanted.high_z0 - wanted.low_z0);
    const Floats inverse_r = 1 / at_r, rise = abs(at_z - centre_z0), most_rise = rise + half_z0 + 1;

    const auto [least, most] = steps_to(s, wanted.outward, at_r, at_z, rise - half_z0, most_rise);
    const Floats small = wanted.outward ? at_r : at_least(at_r - most, 0.1f);
    const Floats large = wanted.outward ? at_r + most : at_r, inverse_small = 1 / small;
    const auto turned = [&](float bend) {
      return bend <= 0 ? bend * least : wide_asin(bend * large) - wide_asin(bend * small);
    };
    const float beam_r = std::abs(search.config.beam_x) + std::abs(search.config.beam_y);
    const Floats lean = beam_r + load(middles.lean + first),
                 leant = wide_asin(lean * inverse_small);
    const Floats angle2 = at_most(square(wide_asin(wanted.bends.most() * large) + leant), 1.5f);
    const Floats t2 = square(most_rise * inverse_r);
    const Floats sideways = rough_sqrt(across_variance(s, angle2) + across_variance(own, angle2));
    Floats lengthways = rough_sqrt(axial_variance(s, angle2, t2) + axial_variance(own, angle2, t2));
    if (wanted.slid) {
      const Floats angle = wide_asin(wanted.bends.most() * large + lean / large);
      lengthways += tuning::kSlideReach * std::abs(s.stereo_shift) / tuning::kSigmas * angle;
    }
    store(least_step + first, at_least(least, 0.5f)), store(most_step + first, most);

    const Floats left = turned(wanted.bends.high), right = turned(-wanted.bends.low);
    const Floats half_width = 0.5f * (left + right) + leant - wide_asin(lean / large) +
                              tuning::kSigmas * sideways * inverse_small;
    const Floats swing = (wanted.outward ? 0.25f : -0.25f) / kPi * (left - right);

    // A path that is not radial is longer than its gain in r, which moves the apparent z0.
    const Floats overshoot = 0.5f * angle2 * most_rise;
    const Floats centre = centre_z0 - 0.5f * copysign(overshoot, at_z - centre_z0);
    const Floats half = half_z0 + 0.5f * overshoot + beam_r * rise * inverse_r +
                        tuning::kSigmas * lengthways * at_r / at_least(least, 1);
    // The lines cross at the middle hit.
    const Floats low = wanted.outward ? centre + half : centre - half, high = 2 * centre - low;
    return {load(middles.turns + first) + clamp(swing, -0.25f, 0.25f),
            clamp(half_width * (0.5f / kPi), 0, 0.25f),
            low,
            (at_z - low) * inverse_r,
            high,
            (at_z - high) * inverse_r};
  }

  /// Note each middle hit's window, and what they span between them.
  void aim(const Search& search, const Middles& middles, const DoubletSearch& wanted) {
    const Layer& box = search.geometry.surfaces[wanted.layer].catchment;
    const float radii[] = {box.r_min, box.r_max};
    Floats lowest[2] = {}, highest[2] = {};
    Ints begins = splat(INT32_MAX), ends{};
    for (int i = 0; i < middles.count; i += kLanes) {
      const Window w = window(search, middles, wanted, i);
      store(low_z + i, w.low_z), store(low_slope + i, w.low_slope);
      store(high_z + i, w.high_z), store(high_slope + i, w.high_slope);
      for (int edge = 0; edge < 2; ++edge) {
        const Floats low = w.low_z + w.low_slope * radii[edge];
        const Floats high = w.high_z + w.high_slope * radii[edge];
        lowest[edge] = i == 0 ? low : min(lowest[edge], low);
        highest[edge] = i == 0 ? high : max(highest[edge], high);
      }
      const Sector slots =
          sector(search.index, search.index.layers[wanted.layer], w.centre, w.half_width, lap_);
      store(begin + i, slots.begin), store(end + i, slots.end);
      begins = slots.begin < begins ? slots.begin : begins;
      ends = slots.end > ends ? slots.end : ends;
    }
    first_ = least_lane(begins) / kBlock * kBlock;
    last_ = -least_lane(-ends);
    const auto line = [&](float inner, float outer) {
      const float slope = (outer - inner) / (radii[1] - radii[0]);
      return std::pair(inner - slope * radii[0], slope);
    };
    floor_ = line(least_lane(lowest[0]), least_lane(lowest[1]));
    ceiling_ = line(-least_lane(-highest[0]), -least_lane(-highest[1]));
  }

  [[gnu::noinline]] void copy(const HitIndex& index, const HitIndex::Range& layer) {
    const int blocks = (last_ - first_) / kBlock + 1;
    make_room(r, blocks * kBlock), make_room(z, blocks * kBlock), make_room(slot, blocks * kBlock);
    make_room(before_, blocks), make_room(kept_, blocks);
    const float *from_r = index.r.data(), *from_z = index.z.data();
    float *to_r = r.data(), *to_z = z.data();
    std::int32_t *slots = slot.data(), *before = before_.data(), *kept = kept_.data();
    const auto [floor, floor_slope] = floor_;
    const auto [ceiling, ceiling_slope] = ceiling_;
    const int start = layer.begin, finish = start + lap_;
    for (int block = 0, count = 0, at = start + first_ % lap_; block < blocks; ++block) {
      before[block] = count;
      Bits set = 0;
      for (int i = 0; i < kBlock; i += kLanes, at += kLanes) {
        const Floats rs = load(from_r + at), zs = load(from_z + at);
        const Bits keep = between(floor + floor_slope * rs, zs, ceiling + ceiling_slope * rs);
        compress(to_r + count, rs, keep), compress(to_z + count, zs, keep);
        count += compress(slots + count, at + lane_numbers(), keep);
        set |= keep << i;
      }
      kept[block] = std::int32_t(set);
      at = at == finish ? start : at;
    }
  }

  /// Where in the band the hits from this place in a `Sector` on begin.
  Ints in_band(Ints place) const {
    static_assert(kBlock == 1 << 4);
    const Ints block = (place - first_) >> 4, earlier = (splat(1) << (place & (kBlock - 1))) - 1;
    return gather(before_.data(), block) + popcount(gather(kept_.data(), block) & earlier);
  }

  void locate(const Middles& middles, std::size_t& capped) {
    constexpr int kMost = tuning::kMaxPartners;
    Ints total{};
    for (int i = 0; i < middles.count; i += kLanes) {
      Ints from = in_band(load(begin + i));
      Ints size = zero_unless(i + lane_numbers() < middles.count, in_band(load(end + i)) - from);
      const Ints wide = size > kMost;
      capped += std::popcount(bits(wide));
      from += zero_unless(wide, (size - kMost) >> 1);  // keep the middle
      total += size = wide ? splat(kMost) : size;
      store(begin + i, from), store(end + i, from + size);
    }
    scanned = 0;
    for (int lane = 0; lane < kLanes; ++lane) scanned += total[lane];
  }

  int lap_ = 0, first_ = 0, last_ = 0;       ///< As in `Sector`.
  std::pair<float, float> floor_, ceiling_;  ///< Each line's z at r = 0, and its slope.
  std::vector<std::int32_t> before_;         ///< For each block, the hits in the band before it.
  std::vector<std::int32_t> kept_;  ///< For each block, a bit for each hit of it in the band.
};

}  // namespace unhelix::UNHELIX_ISA
