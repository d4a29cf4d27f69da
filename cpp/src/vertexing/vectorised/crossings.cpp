#include "vertexing/crossings.hpp"

#include <limits>
#include <stdexcept>

#include "simd/lanes.hpp"
#include "unhelix/interrupt.hpp"

namespace unhelix::UNHELIX_ISA {
namespace {

using Circles = vertexing::Circle<Floats>;
constexpr int kFields = sizeof(vertexing::Circle<float>) / sizeof(float);
/// An event at pile-up 1000 has under a tenth as many. Their pairs would take about 1 GB.
constexpr std::size_t kMaxCrossings = 2'000'000;
/// The chi2 of a pair that does not meet.
constexpr float kApart = std::numeric_limits<float>::infinity();

void set_lane(Circles& to, int lane, const vertexing::Circle<float>& from) {
  const auto fields = std::bit_cast<std::array<float, kFields>>(from);
  for (int field = 0; field < kFields; ++field) {
    std::memcpy(reinterpret_cast<char*>(&to) + field * sizeof(Floats) + lane * sizeof(float),
                &fields[field], sizeof(float));
  }
}

std::vector<Circles> in_vectors(std::span<const vertexing::Circle<float>> circles) {
  std::vector<Circles> vectors((circles.size() + kLanes - 1) / kLanes);
  for (int j = 0; j < int(circles.size()); ++j)
    set_lane(vectors[j / kLanes], j % kLanes, circles[j]);
  return vectors;
}

/// A track as it passes a point.
struct Pass {
  Floats miss;  ///< how far the point lies to its left
  Floats z;
  Floats tangent_x, tangent_y;
  Floats var_across, var_z;
};

template <std::size_t kTerms>
Floats polynomial(const std::array<Floats, kTerms>& factors, Floats x) {
  Floats sum = factors.back();
  for (std::size_t i = kTerms - 1; i-- > 0;) sum = factors[i] + x * sum;
  return sum;
}

Pass pass(const Circles& c, Floats x, Floats y) {
  const Floats u = x * c.cos_phi + y * c.sin_phi, w = y * c.cos_phi - x * c.sin_phi - c.d0;
  const Floats sine = c.k * u, cosine = 1 - c.k * w, s = atan2(sine, cosine) / c.k;
  return {w - 0.5f * c.k * (u * u + w * w),         c.z0 + c.slope * s,
          c.cos_phi * cosine - c.sin_phi * sine,    c.sin_phi * cosine + c.cos_phi * sine,
          at_least(polynomial(c.across, s), 1e-6f), at_least(polynomial(c.along_z, s), 1e-6f)};
}

struct Meeting {
  Floats x, y, z, chi2;
};

/// Whether the line through (x, y) along (px, py) comes from the beam, roughly.
Ints points_back(Floats x, Floats y, Floats px, Floats py, const PairLimits& limits) {
  x -= limits.beam_x, y -= limits.beam_y;
  const Floats ahead = x * px + y * py, aside = abs(y * px - x * py);
  return (ahead > 0) &
         (aside < limits.pointing_angle * ahead + limits.pointing_offset * sqrt(px * px + py * py));
}

Meeting meet(const Circles& a, const Circles& b, Floats x, Floats y, const PairLimits& limits) {
  const Floats r2 = x * x + y * y;
  Ints in_reach = (r2 < min(a.outer2, b.outer2)) & (r2 >= max(a.inner2, b.inner2));
  if (bits(in_reach)) {
    const auto momentum = [&](const Circles& c) {
      return std::array{c.pt * (c.cos_phi - c.k * (y - c.d0 * c.cos_phi)),
                        c.pt * (c.sin_phi + c.k * (x + c.d0 * c.sin_phi))};
    };
    const auto p = momentum(a), q = momentum(b);
    const Floats flight2 = square(x - limits.beam_x) + square(y - limits.beam_y) + 1e-6f;
    const Floats crowding = rough_log(at_least(square(limits.crowded_radius) / flight2, 1));
    in_reach &= (a.worth + b.worth > 0) | ((a.pointing_worth + b.pointing_worth > crowding) &
                                           points_back(x, y, p[0] + q[0], p[1] + q[1], limits));
  }
  if (!bits(in_reach)) return {x, y, Floats{}, splat(kApart)};
  const Pass p = pass(a, x, y), q = pass(b, x, y);
  const Floats sine = p.tangent_x * q.tangent_y - p.tangent_y * q.tangent_x,
               cosine = p.tangent_x * q.tangent_x + p.tangent_y * q.tangent_y;
  // An error across one track slides the crossing along both, the more so the more they graze.
  const Floats across = p.var_across + q.var_across;
  const Floats grazing = sine * sine + sqrt(across) * abs(a.k - cosine * b.k) + 1e-12f;
  const Floats slide = (p.var_across * square(a.slope * cosine - b.slope) +
                        q.var_across * square(b.slope * cosine - a.slope)) /
                       grazing;
  const Floats chi2 =
      square(p.z - q.z) / (p.var_z + q.var_z + slide) + square(p.miss - q.miss) / across;
  return {x, y, 0.5f * (p.z + q.z), (in_reach & (chi2 < kApart)) ? chi2 : splat(kApart)};
}

/// The two crossings of two circles; for circles that do not cross, where they are closest.
std::array<Meeting, 2> meetings(const Circles& a, const Circles& b, const PairLimits& limits) {
  // A circle is k r^2 / 2 - g n.r + h = 0, with n its normal at the perigee. Two cross on a line.
  const Floats g_a = 1 + a.k * a.d0, h_a = 0.5f * a.d0 * (1 + g_a);
  const Floats g_b = 1 + b.k * b.d0, h_b = 0.5f * b.d0 * (1 + g_b);
  Floats nx = a.k * g_b * b.sin_phi - b.k * g_a * a.sin_phi,
         ny = b.k * g_a * a.cos_phi - a.k * g_b * b.cos_phi;
  const Floats per_length = 1 / sqrt(nx * nx + ny * ny + 1e-30f);
  const Floats distance = (b.k * h_a - a.k * h_b) * per_length;
  nx *= per_length, ny *= per_length;
  // At t along that line from its foot, the first circle is k t^2 / 2 - tilt t + rest = 0.
  const Floats tilt = g_a * (a.sin_phi * ny + a.cos_phi * nx);
  const Floats rest =
      h_a + distance * (0.5f * a.k * distance - g_a * (a.cos_phi * ny - a.sin_phi * nx));
  const Floats discriminant = tilt * tilt - 2 * a.k * rest;
  const Floats sum = tilt + copysign(sqrt(at_least(discriminant, 0)), tilt);
  const Floats far = sum / a.k, near = discriminant > 0 ? 2 * rest / nonzero(sum, 1e-20f) : far;
  Meeting other = meet(a, b, distance * nx - far * ny, distance * ny + far * nx, limits);
  other.chi2 = discriminant > 0 ? other.chi2 : splat(kApart);
  return {meet(a, b, distance * nx - near * ny, distance * ny + near * nx, limits), other};
}

}  // namespace
}  // namespace unhelix::UNHELIX_ISA

namespace unhelix::vertexing {

template <>
std::vector<Crossing> find_crossings<UNHELIX_ISA::kIsa>(std::span<const Circle<float>> first,
                                                        std::span<const Circle<float>> second,
                                                        const PairLimits& limits) {
  using namespace UNHELIX_ISA;
  const float max_chi2 = limits.max_rough_chi2;
  const int count = int(second.size());
  const std::vector<Circles> vectors = in_vectors(second);
  std::vector<Crossing> crossings;
  for (int i = 0; i < int(first.size()); ++i) {
    check_interrupt();
    Circles one;
    for (int lane = 0; lane < kLanes; ++lane) set_lane(one, lane, first[i]);
    const int end = first.data() == second.data() ? i : count;
    for (int j = 0; j < end; j += kLanes) {
      const auto both = meetings(one, vectors[j / kLanes], limits);
      const Bits lanes = bits(min(both[0].chi2, both[1].chi2) < max_chi2);
      for_each_bit(lanes & UNHELIX_ISA::first(end - j), [&](int lane) {
        for (const Meeting& m : both) {
          if (!(m.chi2[lane] < max_chi2)) continue;
          crossings.push_back({i, j + lane, {m.x[lane], m.y[lane], m.z[lane]}, m.chi2[lane]});
        }
      });
    }
    if (crossings.size() > kMaxCrossings) {
      throw std::invalid_argument(
          "more than 2 million pairs of displaced tracks meet: are these one event's tracks?");
    }
  }
  return crossings;
}

template <>
void find_passes<UNHELIX_ISA::kIsa>(std::span<const Circle<float>> circles, const Places& vertices,
                                    float max_chi2, Passes& out) {
  using namespace UNHELIX_ISA;
  const std::vector<Circles> vectors = in_vectors(circles);
  for (int i = 0; i < int(vertices.size()); ++i) {
    check_interrupt();
    const auto at = [&](int axis) { return splat(float(vertices.position[3 * i + axis])); };
    const auto c = [&](int row, int column) {
      return float(vertices.covariance[9 * i + 3 * row + column]);
    };
    const Floats x = at(0), y = at(1), z = at(2);
    for (int j = 0; j < int(circles.size()); j += kLanes) {
      const Circles& track = vectors[j / kLanes];
      if (!bits(x * x + y * y < track.outer2)) continue;
      const Pass p = pass(track, x, y);
      // The vertex's covariance, in the frame of the track.
      const Floats tx = p.tangent_x, ty = p.tangent_y, slope = track.slope;
      const Floats along = c(0, 0) * tx * tx + 2 * c(0, 1) * tx * ty + c(1, 1) * ty * ty;
      const Floats mixed = (c(1, 1) - c(0, 0)) * tx * ty + c(0, 1) * (tx * tx - ty * ty);
      const Floats across = p.var_across + abs(c(0, 0) + c(1, 1) - along);
      const Floats rise =
          p.var_z + abs(c(2, 2) + slope * (slope * along - 2 * (c(0, 2) * tx + c(1, 2) * ty)));
      const Floats both = c(1, 2) * tx - c(0, 2) * ty - slope * mixed;
      const Floats determinant = max(across * rise - both * both, 1e-4f * across * rise);
      const Floats dz = z - p.z;
      const Floats chi2 =
          abs(p.miss * p.miss * rise - 2 * p.miss * dz * both + dz * dz * across) / determinant;
      const Bits near = bits((chi2 < max_chi2) & (x * x + y * y < track.outer2));
      for_each_bit(near & UNHELIX_ISA::first(int(circles.size()) - j), [&](int lane) {
        out.vertex.push_back(i), out.track.push_back(j + lane);
        out.chi2.push_back(chi2[lane]), out.area.push_back(std::sqrt(determinant[lane]));
        out.phi.push_back(std::atan2(ty[lane], tx[lane]));
      });
    }
    if (out.track.size() > kMaxCrossings * 5) {
      throw std::invalid_argument(
          "tracks pass vertices more than 10 million times: are these one event's tracks?");
    }
  }
}

}  // namespace unhelix::vertexing
