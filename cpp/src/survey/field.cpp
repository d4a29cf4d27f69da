#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>

#include "unhelix/survey.hpp"

namespace unhelix::survey {
namespace {

/// The first node lies this far from the axis, in mm: ACTS's `SolenoidBField` jumps on the axis.
constexpr double kOffAxis = 0.01;
/// The azimuths at which the symmetry is tested. They match no symmetry of a magnet or of a grid.
constexpr std::array kAzimuths{0.0, 1.0, 2.2, 3.5, 4.9};
/// The symmetry is tested on a grid with so many times fewer steps in r and in z.
constexpr std::array kCoarser{6, 16};
/// The share of the central field by which the rest may differ from its map, in most of the
/// tracker.
constexpr double kMaxAsymmetry = 0.02;
/// "Most" is this share of the places. Next to a coil or to the edge of a map, a few may differ.
constexpr double kMostPlaces = 0.9;
/// A field that changes by less than this share is uniform.
constexpr double kUniform = 1e-4;

using Numbers = std::vector<double>;

/// The axial, radial and azimuthal field at one place.
using Components = Vector;

bool is_known(const Components& b) { return std::isfinite(b[0] + b[1] + b[2]); }

std::string formatted(const char* format, auto... values) {
  char text[256];
  std::snprintf(text, sizeof text, format, values...);
  return text;
}

Numbers nodes(double low, double high, int steps) {
  Numbers result;
  for (int i = 0; i <= steps; ++i) result.push_back(std::lerp(low, high, double(i) / steps));
  return result;
}

/// The field on a grid at one azimuth; z runs fastest.
std::vector<Components> read(const FieldFunction& field, const Numbers& radii,
                             const Numbers& positions, double phi) {
  const double c = std::cos(phi), s = std::sin(phi);
  std::vector<Vector> points;
  for (const double r : radii) {
    for (const double z : positions) points.push_back({r * c, r * s, z});
  }
  std::vector<Vector> values = field(points);
  if (values.size() != points.size()) {
    throw std::invalid_argument("a field must give one value for each point");
  }
  for (Vector& b : values) b = {b[2], b[0] * c + b[1] * s, b[1] * c - b[0] * s};
  return values;
}

/// Whether the field is uniform. Throws if it is not symmetric.
bool check_symmetry(const FieldFunction& field, double centre, double r_max, double z_max) {
  const Numbers r = nodes(kOffAxis, r_max, kFieldSteps[0] / kCoarser[0]);
  const Numbers z = nodes(-z_max, z_max, kFieldSteps[1] / kCoarser[1]);
  std::vector<Components> first;
  Numbers offsets;
  bool uniform = true;
  for (const double phi : kAzimuths) {
    const auto values = read(field, r, z, phi);
    if (first.empty()) first = values;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Components &b = values[i], &model = first[i];
      uniform = uniform && is_known(b) &&
                std::hypot(b[0] - centre, b[1], b[2]) <= kUniform * std::abs(centre);
      if (is_known(b) && is_known(model)) {
        offsets.push_back(std::hypot(b[0] - model[0], b[1] - model[1], b[2]));
      }
    }
  }
  std::ranges::sort(offsets);
  const double worst = offsets.empty() ? 0 : offsets[std::size_t(kMostPlaces * offsets.size())];
  if (worst > kMaxAsymmetry * std::abs(centre)) {
    throw std::invalid_argument(
        formatted("the field must be symmetric about the z axis, as a solenoid's, within %.0f%% of "
                  "its central Bz of %.3g T, but is off by %.3g T",
                  100 * kMaxAsymmetry, centre, worst));
  }
  return uniform;
}

/// Fill the gaps of one line of a grid: linearly between known values, and as the last beyond.
void continue_line(Components* line, int count, int stride) {
  int last = -1;
  for (int i = 0; i < count; ++i) {
    const Components b = line[i * stride];
    if (!is_known(b)) continue;
    for (int gap = last + 1; gap < i; ++gap) {
      const Components before = last < 0 ? b : line[last * stride];
      for (int k = 0; k < 3; ++k) {
        line[gap * stride][k] = std::lerp(before[k], b[k], double(gap - last) / (i - last));
      }
    }
    last = i;
  }
  for (int gap = last + 1; last >= 0 && gap < count; ++gap)
    line[gap * stride] = line[last * stride];
}

}  // namespace

std::string check_reach(double r_end, double z_low, double z_high, double r_max, double z_max) {
  const double share = std::min(r_end / r_max, (z_high - z_low) / (2 * z_max));
  const std::string reach = formatted(
      "the field map ends at r = %.0f mm and z = %.0f and %.0f mm, inside a tracker that reaches "
      "%.0f and %.0f mm",
      r_end, z_low, z_high, r_max, z_max);
  if (share < 0.25) throw std::invalid_argument(reach + ": are its lengths in mm?");
  return share < 0.98 ? reach + ": the field on its edge is continued" : "";
}

Field sample_field(const FieldFunction& field, double r_max, double z_max) {
  const Components origin = read(field, {kOffAxis}, {0}, 0)[0];
  if (!is_known(origin)) {
    throw std::invalid_argument("the field has no value at the centre of the detector");
  }
  Field result;
  result.centre = origin[0];
  if (check_symmetry(field, result.centre, r_max, z_max)) return result;

  result.r = nodes(kOffAxis, r_max, kFieldSteps[0]);
  result.z = nodes(-z_max, z_max, kFieldSteps[1]);
  const int rows = kFieldSteps[0] + 1, columns = kFieldSteps[1] + 1;
  auto values = read(field, result.r, result.z, kAzimuths[0]);
  double r_end = 0, z_low = 0, z_high = 0;
  for (int i = 0; i < rows * columns; ++i) {
    if (!is_known(values[i])) continue;
    const double z = result.z[i % columns];
    r_end = result.r[i / columns], z_low = std::min(z_low, z), z_high = std::max(z_high, z);
  }
  result.warning = check_reach(r_end, z_low, z_high, r_max, z_max);
  for (int row = 0; row < rows; ++row) continue_line(&values[row * columns], columns, 1);
  for (int column = 0; column < columns; ++column) continue_line(&values[column], rows, columns);
  for (const Components& b : values) result.bz.push_back(b[0]), result.br.push_back(b[1]);
  return result;
}

FieldMap Field::map() const {
  FieldMap result;
  if (r.empty()) return result;
  if (centre == 0) throw std::invalid_argument("a field map needs a Bz at the centre");
  result.r_nodes = static_cast<int>(r.size());
  result.r_max = static_cast<float>(r.back());
  result.z_min = static_cast<float>(z.front()), result.z_max = static_cast<float>(z.back());
  for (std::size_t column = 0; column < z.size(); ++column) {
    for (std::size_t i = column; i < bz.size(); i += z.size()) {
      result.bz.push_back(static_cast<float>(bz[i] / centre));
      result.br.push_back(static_cast<float>(br[i] / centre));
    }
  }
  return result;
}

}  // namespace unhelix::survey
