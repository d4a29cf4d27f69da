#include "tracking/geometry/surface.hpp"

#include <numbers>

namespace unhelix {
namespace {

/// ACTS still makes a stereo point for a track with this slope in azimuth.
constexpr float kSteepestSlope = 1.3f;

}  // namespace

Surface::Surface(const Layer& layer, int place) : Layer(layer), number(place), catchment(layer) {
  const float low = across(r_min, z_min), high = across(r_max, z_max);
  stated_u = sigma_u, stated_v = sigma_v;
  position = (low + high) / 2;
  half_depth = (high - low) / 2;
  v_min = along(r_min, z_min);
  v_max = std::max(along(r_max, z_max), v_min + kLayerMarginMm);
  bins_per_mm = kBins / (v_max - v_min);
  const auto eta = [&](float v) { return std::asinh(along(position / v, v / position)); };
  eta_span = std::abs(eta(v_max) - eta(v_min));
  if (is_upstream(true)) stereo_shift *= -1;  // slopes are per z, not per |z|
  const float reach =
      kLayerMarginMm + 4 * std::hypot(sigma_v, spread) + kSteepestSlope * std::abs(stereo_shift);
  const float dr = along(reach, kLayerMarginMm), dz = across(reach, kLayerMarginMm);
  catchment.r_min = std::max(r_min - dr, r_min / 2);
  catchment.r_max += dr;
  catchment.z_min -= dz;
  catchment.z_max += dz;
}

std::optional<Crossing> Surface::crossing(const Probe& p) const {
  // r^2 = d0^2 + (reach sin(k arc / 2))^2
  const double k = p.curvature, reach = 2 / k * std::sqrt(1 + k * p.d0);
  double r = position, z = position, arc = 0;
  if (disc) {
    if ((z - p.z0) * p.cot_theta <= 0) return {};
    arc = (z - p.z0) / p.cot_theta;
    if (k * arc > std::numbers::pi) return {};
    const double chord = reach * std::sin(k * arc / 2);
    r = std::sqrt(p.d0 * p.d0 + chord * chord);
  } else {
    const double sine2 = (r * r - p.d0 * p.d0) / (reach * reach);
    if (sine2 <= 0 || sine2 >= 1) return {};
    arc = 2 / k * std::asin(std::sqrt(sine2));
    z = p.z0 + p.cot_theta * arc;
  }
  const double v = along(r, z), slope = std::abs(along(1 / p.cot_theta, p.cot_theta));
  const double fringe = kLayerMarginMm + half_depth * slope;
  const double margin = std::min(v - v_min, v_max - v) - fringe;
  if (margin < -2 * fringe) return {};
  return Crossing{0, float(v), float(r), float(z), float(arc), float(margin)};
}

bool Surface::precedes(const Surface& other) const {
  if (disc == other.disc) {
    const bool in_line = !disc || (position * other.position >= 0 && r_min < other.r_max);
    return in_line && std::abs(position) < std::abs(other.position);
  }
  const Surface &cylinder = disc ? other : *this, &flat = disc ? *this : other;
  const bool disc_first = flat.r_max <= cylinder.r_max;
  const bool reachable = cylinder.z_min < flat.position && flat.position < cylinder.z_max;
  return disc_first ? disc && reachable : !disc;
}

}  // namespace unhelix
