#include "tracking/checks.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string>

namespace unhelix {
namespace {

/// Every value must be NaN, or lie between `low` and `high`.
void check_column(std::span<const float> column, std::size_t size, const std::string& name,
                  float low, float high, const std::string& rule) {
  if (column.empty()) return;
  if (column.size() != size) throw std::invalid_argument(name + " must have the same length as x");
  const auto is_bad = [&](float value) { return (value < low) | (value > high); };
  int bad = 0;
  for (const float value : column) bad |= is_bad(value);
  if (!bad) return;
  const auto first = std::ranges::find_if(column, is_bad);
  throw std::invalid_argument(name + " must be " + rule + ", or NaN if it is not known, but hit " +
                              std::to_string(first - column.begin()) + " has " +
                              std::to_string(*first));
}

}  // namespace

void check_points(const Points& p) {
  const std::size_t size = p.x.size();
  if (p.y.size() != size || p.z.size() != size) {
    throw std::invalid_argument("x, y and z must be equally long");
  }
  if (size > Seeder::kMaxPoints) {
    throw std::invalid_argument("an event may have up to " + std::to_string(Seeder::kMaxPoints) +
                                " hits, got " + std::to_string(size));
  }
  constexpr float kTiny = 1e-12f, kHuge = 1e30f;
  check_column(p.sigma_u, size, "sigma_u", kTiny, INFINITY, "positive");
  check_column(p.sigma_v, size, "sigma_v", kTiny, INFINITY, "positive");
  check_column(p.angle, size, "angle", -7, 7, "in radians, within a turn of zero");
  check_column(p.t, size, "t", -kHuge, kHuge, "finite");
  check_column(p.sigma_t, size, "sigma_t", kTiny, kHuge, "positive and finite");
  if (p.t.empty() && !p.sigma_t.empty()) throw std::invalid_argument("sigma_t needs the times t");
}

void refuse_non_finite(const Points& p) {
  std::size_t i = 0;
  while (std::isfinite(p.x[i]) && std::isfinite(p.y[i]) && std::isfinite(p.z[i])) ++i;
  throw std::invalid_argument("coordinates must be finite, but hit " + std::to_string(i) +
                              " is at (" + std::to_string(p.x[i]) + ", " + std::to_string(p.y[i]) +
                              ", " + std::to_string(p.z[i]) + ")");
}

void check_mass(float mass) {
  if (!(mass >= 0 && mass < 1e4f)) {
    throw std::invalid_argument("mass must be between 0 and 10000 GeV, got " +
                                std::to_string(mass));
  }
}

}  // namespace unhelix
