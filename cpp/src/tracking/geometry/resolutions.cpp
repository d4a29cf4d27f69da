#include "tracking/geometry/resolutions.hpp"

namespace unhelix {
namespace {

/// The variances of a sample of hits in one direction, in mm2.
struct Variances {
  float sum = 0, least = kMostSigmaMm * kMostSigmaMm, most = 0;
  int count = 0;

  void add(float variance) {
    sum += variance, ++count;
    least = std::min(least, variance), most = std::max(most, variance);
  }
  float mean() const { return sum / float(count); }
  /// Errors within about 20% of one another are as good as equal.
  bool differ() const { return most > 1.5f * least; }
};

float given_or(std::span<const float> column, std::int32_t point, float otherwise) {
  return column.empty() || std::isnan(column[point]) ? otherwise : column[point];
}

}  // namespace

void adapt_resolution(const Surface& stated, const HitIndex& index, const HitIndex::Range& range,
                      float spread, Surface& layer) {
  constexpr int kSample = 128;
  const Points& points = index.points;
  Variances in_u, in_v, along_strips;
  bool tilted = false;
  const auto add = [&](float sigma_u, float sigma_v, float angle) {
    const auto variance = [](float sigma) {
      return std::pow(std::clamp(sigma, kLeastSigmaMm, kMostSigmaMm), 2.f);
    };
    const float u = variance(sigma_u), v = variance(sigma_v);
    const float turned = angle == 0 ? 0 : std::pow(std::sin(angle), 2.f) * (v - u);
    in_u.add(u + turned), in_v.add(v - turned), along_strips.add(v);
    tilted |= std::abs(turned) > u / 2;
  };
  if (points.sigma_u.size() + points.sigma_v.size() + points.angle.size() > 0) {
    for (int i = 0; i < range.size; i += 1 + range.size / kSample) {
      const std::int32_t point = index.hits[range.begin + i].point;
      add(given_or(points.sigma_u, point, stated.sigma_u),
          given_or(points.sigma_v, point, stated.sigma_v), given_or(points.angle, point, 0));
    }
  }
  if (in_u.count == 0) add(stated.sigma_u, stated.sigma_v, 0);

  const float extra = layer.extra_variance = stated.spread * stated.spread + spread * spread;
  layer.sigma_u = std::sqrt(in_u.mean() + extra), layer.widest_u = in_u.most + extra;
  layer.sigma_v = std::sqrt(in_v.mean() + extra), layer.widest_v = in_v.most + extra;
  layer.own_errors = tilted || in_u.differ() || in_v.differ();
  // A stereo layer may be given as the single strips of its two sides.
  const bool strips = !points.sigma_v.empty() &&
                      along_strips.mean() > kLongStripMm * kLongStripMm &&
                      (tilted || along_strips.mean() > 2 * stated.sigma_v * stated.sigma_v);
  layer.stereo = stated.stereo && !strips;
  layer.stereo_shift = layer.stereo ? stated.stereo_shift : 0;
  layer.crossed_strips = tilted && strips;
}

}  // namespace unhelix
