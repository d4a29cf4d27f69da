// Claiming a track's hits, with those that it left where sensors overlap.
#include "../search.hpp"
#include "window.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

constexpr float kSensorSpacingMm = 0.3f;  // hits closer than this in depth are on one sensor
constexpr int kMaxHitsOnLayer = 4;        // where the corners of sensors overlap

struct Mate {
  float ahead;
  std::int32_t slot;
};

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix {
using namespace UNHELIX_ISA;

template <>
void claim_hits<kIsa>(const Geometry& geometry, std::span<const TrackHit> hits, float curvature,
                      HitIndex& index, Tracks& tracks) {
  for (const TrackHit& hit : hits) {
    if (index.claimed(hit.slot)) continue;
    const Surface& s = geometry.surfaces[hit.layer];
    const auto& layer = index.layers[hit.layer];
    const float x = index.x[hit.slot], y = index.y[hit.slot], z = index.z[hit.slot];
    const Helix h{splat(x),           splat(y),         splat(z),            splat(hit.cos_phi),
                  splat(hit.sin_phi), splat(curvature), splat(hit.cot_theta)};
    const float r = index.r[hit.slot], sine2 = square((x * hit.sin_phi - y * hit.cos_phi) / r);
    const float t2 = square(hit.cot_theta), var_u = square(s.sigma_u), var_v = square(s.sigma_v);
    const float radial = 2 * (var_u + (s.disc ? var_v * sine2 : 0) + square(0.03f * hit.slide));
    const float axial = 2 * (t2 * var_u * sine2 + (s.disc ? var_v * t2 + var_u : var_v));
    // The direction is known to about one scattering angle, which goes with the curvature.
    const float angle2 = square(2e-3f + 6 * std::abs(curvature));

    Mate mates[kMaxHitsOnLayer] = {{0, hit.slot}};
    int count = 1;
    // Hits are in order of azimuth, so the mates are among the neighbours.
    const int reach = HitIndex::kChunk / 2 * (1 + layer.size / 12000);
    const int begin = std::max(hit.slot - reach, layer.begin);
    const int end = std::min(hit.slot + reach, layer.begin + layer.size);
    for (int slot = begin; slot < end; slot += kLanes) {
      const Position at{load(&index.x[slot]), load(&index.y[slot]), load(&index.z[slot])};
      const Residual off = unravel(h, at);
      const Floats drift = angle2 * square(off.ahead);
      const Floats chi2 = square(off.radial) / (radial + drift) + square(off.axial) / (axial + drift * (1 + t2));
      Bits close = less(chi2, splat(tuning::kOverlapGate)) & first(end - slot);
      close &= bits(slot + lane_numbers() != hit.slot);
      for_each_bit(close, [&](int i) {
        const float depth = s.disc ? at.z[i] - z : index.r[slot + i] - r;
        const float ahead = s.disc ? depth * hit.cot_theta : off.ahead[i];
        if (at.x[i] == x && at.y[i] == y && at.z[i] == z) {
          index.z[slot + i] = HitIndex::kGone;  // a repeated point must not make a second track
        } else if (std::abs(depth) > kSensorSpacingMm && count < kMaxHitsOnLayer &&
                   std::abs(off.ahead[i]) < r / 2) {
          mates[count++] = {ahead, slot + i};
        }
      });
    }
    for (int i = 1; i < count; ++i) {
      for (int j = i; j > 0 && mates[j].ahead < mates[j - 1].ahead; --j) std::swap(mates[j], mates[j - 1]);
    }
    for (const Mate& mate : std::span(mates, count)) {
      index.z[mate.slot] = HitIndex::kGone;
      tracks.hits.push_back(index.point[mate.slot]);
      tracks.layers.push_back(std::uint8_t(hit.layer));
      tracks.slides.push_back(hit.slide);
    }
  }
}

}  // namespace unhelix
