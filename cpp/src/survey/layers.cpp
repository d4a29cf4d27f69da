#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>
#include <stdexcept>
#include <tuple>

#include "unhelix/survey.hpp"

namespace unhelix::survey {
namespace {

/// Modules that share ids but lie further apart than this, in mm across the layer, are two layers.
/// The staves of one barrel are staggered by up to 10 mm, the rings of one disc by up to 30 mm.
constexpr double kBarrelGap = 15, kDiscGap = 40;
/// Bump bonding keeps pixel sensors under this area, in mm2; strip sensors fill a wafer.
constexpr double kPixelArea = 3000;
/// Cells longer than this, in mm, are strips.
constexpr double kPixelLength = 0.45;
/// Beyond this radius, in mm, occupancy is so low that trackers use long strips.
constexpr double kLongStripRadius = 720;
/// The strips of two sides that differ by less than this, in rad, are parallel.
constexpr double kLeastStereoAngle = 0.005;
/// The centres of a module's two sides are within this share of its half length of each other.
constexpr double kBackToBack = 0.25;
/// Half the width, in mm, of the strip that stands in for a sensor that goes all round the beam.
constexpr double kSliver = 0.1;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

using Rows = std::span<const std::size_t>;

double dot(const Vector& a, const Vector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
double radius(const Vector& a) { return std::hypot(a[0], a[1]); }
Vector cross(const Vector& a, const Vector& b) {
  return {a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}
Vector moved(const Vector& a, double step, const Vector& b) {
  return {a[0] + step * b[0], a[1] + step * b[1], a[2] + step * b[2]};
}
Vector with_sign_of(double sign, const Vector& a) { return moved({}, sign < 0 ? -1 : 1, a); }

struct Range {
  double low = kInfinity, high = -kInfinity;

  void add(double value) { low = std::min(low, value), high = std::max(high, value); }
  double middle() const { return (low + high) / 2; }
  double half() const { return (high - low) / 2; }
};

bool is_disc(const Module& module) {
  return std::abs(cross(module.u, module.v)[2]) > std::sqrt(0.5);
}

/// Where a module lies across its layer.
double depth(const Module& module) {
  return is_disc(module) ? module.centre[2] : radius(module.centre);
}

/// The distance from the z axis to the nearest point of an edge.
double least_radius(const Vector& start, const Vector& end) {
  const Vector edge{end[0] - start[0], end[1] - start[1], 0};
  const double share = -dot(start, edge) / std::max(dot(edge, edge), 1e-12);
  return radius(moved(start, std::clamp(share, 0.0, 1.0), edge));
}

/// The slide of stereo points, from the two sides of one module.
Readout stereo_readout(const Module& front, const Module& back, bool disc) {
  Readout readout{Technology::stereo};
  const Vector radial = moved({}, 1 / radius(front.centre), {front.centre[0], front.centre[1], 0});
  const Vector along = disc ? radial : Vector{0, 0, 1};
  Vector normal = cross(front.u, front.v);
  normal = with_sign_of(dot(normal, front.centre), normal);  // away from the origin
  Vector across = cross(normal, along);
  across = with_sign_of(cross(radial, across)[2], across);  // toward rising azimuth
  if (std::min(std::abs(dot(front.v, along)), std::abs(dot(back.v, along))) < 0.9) return readout;
  const auto angle = [&](const Module& side) { return dot(side.v, across) / dot(side.v, along); };
  const double between = angle(front) - angle(back);
  if (std::abs(between) < kLeastStereoAngle) return readout;
  readout.stereo_shift = dot(moved(back.centre, -1, front.centre), normal) / between;
  readout.stereo_angle = (angle(front) + angle(back)) / 2;
  return readout;
}

Readout readout_of(std::span<const Module> modules, Rows rows, bool disc, double r_min) {
  const Module& first = modules[rows[0]];
  std::vector<double> areas;
  std::vector<const Module*> sides;
  Range width, length;
  for (const std::size_t row : rows) {
    const Module& module = modules[row];
    areas.push_back(4 * module.half_u * module.half_v);
    width.add(module.pitch_u), length.add(module.pitch_v);
    const Vector apart = moved(module.centre, -1, first.centre);
    if (std::sqrt(dot(apart, apart)) < kBackToBack * first.half_v) sides.push_back(&module);
  }
  std::ranges::sort(areas);
  const bool is_small = (areas[(areas.size() - 1) / 2] + areas[areas.size() / 2]) / 2 < kPixelArea;
  if (!is_small && sides.size() == 2) return stereo_readout(*sides[0], *sides[1], disc);
  if (width.low > 0 && length.low > 0) {
    return {length.high < kPixelLength ? Technology::pixel : Technology::strip,
            width.high / std::sqrt(12.0), length.high / std::sqrt(12.0)};
  }
  return guessed_readout(is_small, r_min);
}

ModuleLayer layer_of(std::span<const Module> modules, Rows rows) {
  Range r, z;
  double depths = 0, area = 0;
  for (const std::size_t row : rows) {
    const Module& module = modules[row];
    const auto corner = [&](int k) {
      const Vector end = moved(module.centre, k & 2 ? module.half_v : -module.half_v, module.v);
      return moved(end, (k + 1) & 2 ? module.half_u : -module.half_u, module.u);
    };
    for (int k = 0; k < 4; ++k) {
      r.add(radius(corner(k))), r.add(least_radius(corner(k), corner(k + 1)));
      z.add(corner(k)[2]);
    }
    depths += depth(module), area += 4 * module.half_u * module.half_v;
  }
  const bool disc = is_disc(modules[rows[0]]);
  const double position = depths / static_cast<double>(rows.size());
  const double whole = 4 * std::numbers::pi * (disc ? r.middle() * r.half() : position * z.half());
  return {disc,    r.low,    r.high,
          z.low,   z.high,   readout_of(modules, rows, disc, r.low),
          rows[0], position, whole > 0 ? std::max(1.0, area / whole) : 1};
}

}  // namespace

Module module_around(std::span<const Vector> outline) {
  if (outline.empty()) throw std::invalid_argument("a sensor needs an outline");
  Vector mean{};
  Range r, z, across;
  for (const Vector& point : outline) {
    mean = moved(mean, 1 / static_cast<double>(outline.size()), point);
    r.add(radius(point)), z.add(point[2]);
  }
  const double phi = std::atan2(mean[1], mean[0]);
  const Vector outward{std::cos(phi), std::sin(phi), 0}, around{-outward[1], outward[0], 0};
  for (const Vector& point : outline) across.add(dot(point, around));
  const bool disc = r.half() > z.half(), goes_round = radius(mean) < r.low / 2;
  return {.centre = moved({0, 0, z.middle()}, r.middle(), outward),
          .u = around,
          .v = disc ? outward : Vector{0, 0, 1},
          .half_u = goes_round ? kSliver : across.half(),
          .half_v = disc ? r.half() : z.half()};
}

std::array<double, 2> typical_resolution(Technology technology) {
  if (technology == Technology::pixel) return {0.015, 0.02};
  if (technology == Technology::strip) return {0.045, 1.2};
  return {0.075, 3.5};
}

Readout guessed_readout(bool is_pixel, double radius) {
  if (is_pixel) return {Technology::pixel};
  const bool is_long = radius > kLongStripRadius;
  return {Technology::strip, 0, is_long ? typical_resolution(Technology::stereo)[1] : 0};
}

Layer ModuleLayer::layer() const {
  const auto [usual_u, usual_v] = typical_resolution(readout.technology);
  Layer result;
  result.disc = disc;
  result.r_min = static_cast<float>(r_min), result.r_max = static_cast<float>(r_max);
  result.z_min = static_cast<float>(z_min), result.z_max = static_cast<float>(z_max);
  result.sigma_u = static_cast<float>(readout.sigma_u > 0 ? readout.sigma_u : usual_u);
  result.sigma_v = static_cast<float>(readout.sigma_v > 0 ? readout.sigma_v : usual_v);
  result.stereo = readout.technology == Technology::stereo;
  result.stereo_shift = static_cast<float>(readout.stereo_shift);
  result.stereo_angle = static_cast<float>(readout.stereo_angle);
  return result;
}

std::vector<ModuleLayer> group_modules(std::span<const Module> modules) {
  std::map<std::tuple<int, int, bool>, std::vector<std::size_t>> groups;
  std::vector<double> depths;
  for (std::size_t row = 0; row < modules.size(); ++row) {
    const Module& module = modules[row];
    const double all = dot(module.centre, module.centre) + dot(module.u, module.v);
    if (!std::isfinite(all + module.half_u * module.half_v)) {
      throw std::invalid_argument("the place, axes and size of a sensor must be finite");
    }
    groups[{module.volume, module.layer, is_disc(module)}].push_back(row);
    depths.push_back(depth(module));
  }
  std::vector<ModuleLayer> layers;
  for (auto& [key, rows] : groups) {
    std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return depths[row]; });
    const double gap = std::get<bool>(key) ? kDiscGap : kBarrelGap;
    for (std::size_t start = 0, end = 1; start < rows.size(); ++end) {
      if (end < rows.size() && depths[rows[end]] - depths[rows[end - 1]] <= gap) continue;
      layers.push_back(layer_of(modules, Rows(rows).subspan(start, end - start)));
      start = end;
    }
  }
  return layers;
}

}  // namespace unhelix::survey
