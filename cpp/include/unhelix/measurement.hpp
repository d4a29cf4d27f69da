// From a measurement on a flat sensor to the hit that the finder takes. Lengths are in mm.
#pragma once

#include <cmath>
#include <limits>

#include "unhelix/survey.hpp"

namespace unhelix::survey {

/// A place on a module, from its centre. A variance of zero means that a coordinate is not
/// measured.
struct LocalPoint {
  double u = 0, v = 0;
  double variance_u = 0, variance_v = 0, covariance = 0;
};

/// One entry of each of the columns of `Points` that have these names.
struct Hit {
  float x, y, z, sigma_u, sigma_v, angle;
};

/// A strip becomes a hit at its centre, whose error along it is its length over the root of 12.
/// A point whose errors lie along the module's axes has no `angle`: `Tracker::sensors` tells that.
inline Hit place(const Module& module, LocalPoint point) {
  const bool is_strip = point.variance_u <= 0 || point.variance_v <= 0;
  if (point.variance_u <= 0) point.u = 0, point.variance_u = module.half_u * module.half_u / 3;
  if (point.variance_v <= 0) point.v = 0, point.variance_v = module.half_v * module.half_v / 3;
  Vector at, first = module.u, second = module.v;
  for (int i = 0; i < 3; ++i) at[i] = module.centre[i] + point.u * first[i] + point.v * second[i];

  const bool is_turned = !is_strip && point.covariance != 0;
  if (is_turned) {  // to the axes of the error ellipse
    const double turn = std::atan2(2 * point.covariance, point.variance_u - point.variance_v) / 2;
    const double c = std::cos(turn), s = std::sin(turn), sum = point.variance_u + point.variance_v;
    point.variance_u =
        c * c * point.variance_u + 2 * c * s * point.covariance + s * s * point.variance_v;
    point.variance_v = std::abs(sum - point.variance_u);
    for (int i = 0; i < 3; ++i) {
      first[i] = c * module.u[i] + s * module.v[i];
      second[i] = c * module.v[i] - s * module.u[i];
    }
  }

  // Of the two axes, the finder's v is the one that lies nearer to z on a barrel, or r on a disc.
  const double normal_z = module.u[0] * module.v[1] - module.u[1] * module.v[0];
  const bool disc = normal_z * normal_z > 0.5;
  const auto along = [&](const Vector& a) { return disc ? a[0] * at[0] + a[1] * at[1] : a[2]; };
  const bool swapped = std::abs(along(first)) > std::abs(along(second));
  Hit hit{static_cast<float>(at[0]),
          static_cast<float>(at[1]),
          static_cast<float>(at[2]),
          std::sqrt(static_cast<float>(swapped ? point.variance_v : point.variance_u)),
          std::sqrt(static_cast<float>(swapped ? point.variance_u : point.variance_v)),
          std::numeric_limits<float>::quiet_NaN()};
  if (is_strip || is_turned || swapped) {
    const Vector& v = swapped ? first : second;
    const double onward = along(v) * (disc ? 1 : std::sqrt(at[0] * at[0] + at[1] * at[1]));
    const double around = at[0] * v[1] - at[1] * v[0];
    hit.angle = onward == 0 ? 0 : static_cast<float>(std::atan(around / onward));
  }
  return hit;
}

}  // namespace unhelix::survey
