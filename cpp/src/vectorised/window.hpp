// Looking up the hits that lie where helices cross a layer.
#pragma once

#include <algorithm>

#include "../hit_index.hpp"
#include "../tuning.hpp"
#include "helix.hpp"

namespace unhelix::UNHELIX_ISA {

inline Position position(const HitIndex& index, Ints slots) {
  return {gather(index.x.data(), slots), gather(index.y.data(), slots),
          gather(index.z.data(), slots)};
}

/// The hits of a layer within some azimuth; it may run past the layer's end and on from its start.
struct Window {
  Ints begin, size;

  /// Both in turns.
  Window(const HitIndex& index, const HitIndex::Range& layer, Floats centre, Floats half_width) {
    const int bins = 1 << layer.log2_bins;
    const Floats half = at_most(half_width, 0.5f);
    const Ints low = to_ints((centre - half + 1) * float(bins));
    const Ints high = to_ints((centre + half + 1) * float(bins)) + 1;
    const std::int32_t* bin_begin = index.bin_begin.data() + layer.first_bin;
    begin = gather(bin_begin, low & (bins - 1));
    const Ints laps = (high >> layer.log2_bins) - (low >> layer.log2_bins);
    size = gather(bin_begin, high & (bins - 1)) - begin + laps * layer.size;
    size = size < layer.size ? size : splat(layer.size);
  }

  /// Keep the middle `most` hits, and return how many of `lanes` had more.
  int cap(const HitIndex::Range& layer, int most, Bits lanes) {
    const Ints over = size > most;
    if (!bits(over)) [[likely]] {
      return 0;
    }
    begin += over & ((size - most) >> 1);
    begin -= (begin >= layer.begin + layer.size) & layer.size;
    size = over ? splat(most) : size;
    return std::popcount(bits(over) & lanes);
  }
};

/// Call `visit(slot, valid)` for each chunk of one lane's window, while it returns true.
template <class Visit>
inline void for_each_chunk(const HitIndex::Range& layer, std::int32_t slot, std::int32_t size,
                           Visit&& visit) {
  const std::int32_t end = layer.begin + layer.size;
  do {
    const std::int32_t count = std::min({size, end - slot, HitIndex::kChunk});
    if (!visit(slot, first(count))) return;
    size -= count;
    slot = slot + count == end ? layer.begin : slot + count;
  } while (size > 0);
}

/// Where helices cross a layer, and how far off a hit of theirs may be.
struct Prediction {
  Helix helix;  ///< moved to where the layer would report its hit
  Floats radial_variance, axial_variance;
  Ints near;    ///< it may have left a hit
  Ints inside;  ///< it should have

  /// The variances are those of the helix alone.
  Prediction(const Helix& h, const Surface& s, const Incidence& in, Floats radial, Floats axial)
      : helix(h),
        radial_variance(radial + in.radial_variance),
        axial_variance(axial + in.axial_variance) {
    const Floats v_per_z = s.disc ? in.inverse_rate : splat(1.f);
    const Floats v_per_depth = (s.disc ? in.cosine : abs(h.t)) * in.inverse_rate;
    const Floats spread = sqrt(axial_variance) * v_per_z;
    const Floats margin = min(in.v - s.v_min, s.v_max - in.v);
    const Floats fringe = s.half_depth * v_per_depth;
    near = margin > -fringe - 3 * spread;
    inside = margin > fringe + 2 * spread;
  }
};

struct Nearest {
  Ints slot;
  Floats chi2;
  Ints found;
};

/// For each of `lanes`, the hit with the least chi2 below `gate`.
inline Nearest nearest_hits(const HitIndex& index, const HitIndex::Range& layer, const Surface& s,
                            const Prediction& p, const Incidence& in, Bits lanes, float gate,
                            std::size_t& capped) {
  const Floats across = sqrt(gate * p.radial_variance);
  const Floats half_width =
      s.disc ? across + (sqrt(gate * p.axial_variance) + s.half_depth) * abs(in.slope)
             : across * in.inverse_rate + s.half_depth * abs(in.slope);
  Window window(index, layer, turns(p.helix.x, p.helix.y), half_width / (2 * kPi * in.r));
  capped += window.cap(layer, tuning::kMaxWindowHits, lanes);

  const Floats radial_weight = 1 / p.radial_variance, axial_weight = 1 / p.axial_variance;
  const float *x = index.x.data(), *y = index.y.data(), *z = index.z.data();
  std::int32_t slots[kLanes];
  float least[kLanes];
  store(slots, Ints{});
  store(least, splat(gate));
  for_each_bit(lanes & bits(window.size > 0), [&](int lane) {
    const Helix& h = p.helix;
    const Helix one{splat(h.x[lane]),       splat(h.y[lane]),       splat(h.z[lane]),
                    splat(h.cos_phi[lane]), splat(h.sin_phi[lane]), splat(h.k[lane]),
                    splat(h.t[lane])};
    for_each_chunk(layer, window.begin[lane], window.size[lane], [&](int slot, Bits valid) {
      float chi2[HitIndex::kChunk];
      Bits within = 0;
      for (int i = 0; i < HitIndex::kChunk; i += kLanes) {
        const Residual r = unravel(one, {load(x + slot + i), load(y + slot + i), load(z + slot + i)});
        const Floats sum = square(r.radial) * radial_weight[lane] + square(r.axial) * axial_weight[lane];
        store(chi2 + i, sum);
        within |= less(sum, splat(gate)) << i;
      }
      for_each_bit(within & valid, [&](int i) {
        slots[lane] = chi2[i] < least[lane] ? slot + i : slots[lane];
        least[lane] = std::min(chi2[i], least[lane]);
      });
      return true;
    });
  });
  return {load(slots), load(least), load(least) < gate};
}

/// Log of the odds that the nearest hit is the track's own rather than there by chance.
inline Floats hit_score(const HitIndex::Range& layer, const Surface& s, const Prediction& p,
                        const Incidence& in, Floats chi2) {
  // Some hits lie near a track for a reason, however few the layer has.
  constexpr float kLeastHits = 30;
  // Hits per unit of both residuals, times 2 pi.
  const Floats density = (layer.size + kLeastHits) / (s.v_max - s.v_min) * in.inverse_rate / in.r;
  const Floats chance2 = square(density) * p.radial_variance * p.axial_variance;
  // Student's t, since scattering has tails and the particle may be slower than assumed.
  const Floats misfit = (1 + tuning::kTail / 2) * rough_log(1 + chi2 * (1 / tuning::kTail));
  return -0.5f * rough_log(chance2) - misfit;
}

}  // namespace unhelix::UNHELIX_ISA
