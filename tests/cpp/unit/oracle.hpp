// What the tests compare the kernels with: a particle that the Lorentz force moves in small steps,
// and least squares by the normal equations. It is in double precision, and uses no kernel.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace unhelix::oracle {

struct Vec {
  double x, y, z;

  Vec operator+(const Vec& o) const { return {x + o.x, y + o.y, z + o.z}; }
  Vec operator-(const Vec& o) const { return {x - o.x, y - o.y, z - o.z}; }
  Vec operator*(double f) const { return {x * f, y * f, z * f}; }
  double dot(const Vec& o) const { return x * o.x + y * o.y + z * o.z; }
  Vec cross(const Vec& o) const {
    return {y * o.z - z * o.y, z * o.x - x * o.z, x * o.y - y * o.x};
  }
  double r() const { return std::sqrt(x * x + y * y); }
};

/// A field without divergence, which weakens by this share at 1 m along the axis.
struct Solenoid {
  double droop = 0;

  Vec at(const Vec& p) const {
    const double a = droop * 1e-6;
    return {a * p.x * p.z, a * p.y * p.z, 1 - a * (p.z * p.z - 0.5 * p.r() * p.r())};
  }
};

/// Offsets to the left, in azimuth, in curvature, along z and in slope, as the filters have them.
using Deviation = std::vector<double>;

struct Track {
  Vec at;
  double phi;  ///< The azimuth of its direction.
  double k;    ///< Its curvature in the central field, positive to the left.
  double t;    ///< The change of z per transverse path.

  Vec ahead() const { return {std::cos(phi), std::sin(phi), 0}; }
  Vec left() const { return {-std::sin(phi), std::cos(phi), 0}; }

  Track operator+(const Deviation& d) const {
    return {at + left() * d[0] + Vec{0, 0, d[3]}, phi + d[1], k + d[2], t + d[4]};
  }
  Deviation operator-(const Track& o) const {
    return {(at - o.at).dot(o.left()), std::atan2(ahead().dot(o.left()), ahead().dot(o.ahead())),
            k - o.k, at.z - o.at.z, t - o.t};
  }

  /// One step of Runge and Kutta, over a path in space.
  Track after(double path, const Solenoid& field) const {
    const double secant = std::sqrt(1 + t * t), h = path;
    const Vec d = (ahead() + Vec{0, 0, t}) * (1 / secant);
    const auto force = [&](const Vec& p, const Vec& way) {
      return field.at(p).cross(way) * (k / secant);
    };
    const Vec f1 = force(at, d), middle = at + d * (h / 2) + f1 * (h * h / 8);
    const Vec f2 = force(middle, d + f1 * (h / 2)), f3 = force(middle, d + f2 * (h / 2));
    const Vec f4 = force(at + d * h + f3 * (h * h / 2), d + f3 * h);
    const Vec way = d + (f1 + f2 * 2 + f3 * 2 + f4) * (h / 6);
    return {at + d * h + (f1 + f2 + f3) * (h * h / 6), std::atan2(way.y, way.x),
            k / secant / way.r(), way.z / way.r()};
  }

  /// Move on, or a little back, until `gap(place)` is zero.
  Track until(auto&& gap, const Solenoid& field = {}) const {
    constexpr double kLongestStep = 20, kProbe = 1e-3;
    Track now = *this;
    for (int i = 0; i < 300 && std::abs(gap(now.at)) > 1e-11; ++i) {
      const double rate = (gap(now.after(kProbe, field).at) - gap(now.at)) / kProbe;
      now = now.after(std::clamp(-gap(now.at) / rate, -kLongestStep, kLongestStep), field);
    }
    return now;
  }
  Track on_plane(const Vec& point, const Vec& normal, const Solenoid& field = {}) const {
    return until([&](const Vec& p) { return (p - point).dot(normal); }, field);
  }
};

using Column = std::vector<double>;
using Table = std::vector<Column>;

/// The derivatives of a function at zero, by central differences of these sizes. The first index is
/// that of the argument.
inline Table derivatives(auto&& function, const Column& sizes) {
  Table table;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    Column step(sizes.size());
    step[i] = -sizes[i];
    const Column low = function(step);
    step[i] = sizes[i];
    Column& slope = table.emplace_back(function(step));
    for (std::size_t j = 0; j < low.size(); ++j) slope[j] = (slope[j] - low[j]) / (2 * sizes[i]);
  }
  return table;
}

/// The inverse of a positive definite matrix.
inline Table inverse(Table m) {
  for (std::size_t p = 0; p < m.size(); ++p) {
    const double pivot = m[p][p];
    m[p][p] = 1;
    for (double& entry : m[p]) entry /= pivot;
    for (std::size_t i = 0; i < m.size(); ++i) {
      if (i == p) continue;
      const double factor = m[i][p];
      m[i][p] = 0;
      for (std::size_t j = 0; j < m.size(); ++j) m[i][j] -= factor * m[p][j];
    }
  }
  return m;
}

inline double dot(const Column& a, const Column& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

struct Fit {
  Column best;
  Table covariance;
  double chi2;
};

/// Minimise the sum of the squares of `pulls(parameters)`, starting from zero.
inline Fit least_squares(auto&& pulls, const Column& sizes) {
  const std::size_t n = sizes.size();
  Fit fit{Column(n), Table(n, Column(n)), 0};
  for (int round = 0; round < 3; ++round) {
    const auto nearby = [&](Column step) {
      for (std::size_t i = 0; i < n; ++i) step[i] += fit.best[i];
      return pulls(step);
    };
    const Table slopes = derivatives(nearby, sizes);
    const Column now = pulls(fit.best);
    Column gradient(n);
    for (std::size_t i = 0; i < n; ++i) {
      gradient[i] = dot(slopes[i], now);
      for (std::size_t j = 0; j < n; ++j) fit.covariance[i][j] = dot(slopes[i], slopes[j]);
    }
    fit.covariance = inverse(fit.covariance);
    for (std::size_t i = 0; i < n; ++i) fit.best[i] -= dot(fit.covariance[i], gradient);
  }
  fit.chi2 = dot(pulls(fit.best), pulls(fit.best));
  return fit;
}

/// The largest difference of two covariances, each entry in units of its two standard deviations.
inline double mismatch(const Table& got, const Table& expected) {
  double worst = 0;
  for (std::size_t i = 0; i < got.size(); ++i) {
    for (std::size_t j = 0; j < got.size(); ++j) {
      const double off =
          std::abs(got[i][j] - expected[i][j]) / std::sqrt(expected[i][i] * expected[j][j]);
      if (off > worst || std::isnan(off)) worst = off;
    }
  }
  return worst;
}

}  // namespace unhelix::oracle
