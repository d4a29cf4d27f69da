#include "tracking/geometry/geometry.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>

namespace unhelix {
namespace {

constexpr float kTypicalLayerX0 = 0.025f;  // a silicon layer with its supports and services
constexpr float kAlignmentMm = 1;          // points this close to a layer's box belong to it
constexpr float kSteepestSlope = 1.3f;   // in azimuth, of a track whose stereo point is still made
constexpr std::size_t kMaxLayers = 250;  // a layer's number fits one byte

Surface to_surface(const Layer& layer) {
  Surface s;
  static_cast<Layer&>(s) = s.catchment = layer;
  const float low = layer.disc ? layer.z_min : layer.r_min;
  const float high = layer.disc ? layer.z_max : layer.r_max;
  s.position = (low + high) / 2;
  s.half_depth = (high - low) / 2;
  s.v_min = layer.disc ? layer.r_min : layer.z_min;
  s.v_max = std::max(layer.disc ? layer.r_max : layer.z_max, s.v_min + kAlignmentMm);
  if (layer.disc && s.position < 0) s.stereo_shift *= -1;  // slopes are per z, not per |z|
  s.bins_per_mm = Surface::kBins / (s.v_max - s.v_min);
  const float along =
      kAlignmentMm + 4 * layer.sigma_v + kSteepestSlope * std::abs(layer.stereo_shift);
  const float dr = layer.disc ? along : kAlignmentMm, dz = layer.disc ? kAlignmentMm : along;
  s.catchment.r_min = std::max(layer.r_min - dr, layer.r_min / 2);
  s.catchment.r_max += dr;
  s.catchment.z_min -= dz;
  s.catchment.z_max += dz;
  return s;
}

/// Whether a track from the beam region that crosses both layers crosses `a` first.
bool precedes(const Surface& a, const Surface& b) {
  if (a.disc == b.disc) {
    const bool in_line = !a.disc || (a.position * b.position > 0 && a.r_min < b.r_max);
    return in_line && std::abs(a.position) < std::abs(b.position);
  }
  const Surface &cylinder = a.disc ? b : a, &disc = a.disc ? a : b;
  const bool disc_first = disc.r_max <= cylinder.r_max;
  const bool reachable = cylinder.z_min < disc.position && disc.position < cylinder.z_max;
  return disc_first ? a.disc && reachable : !a.disc;
}

/// Topological order; where the layers leave a choice or a cycle, the nearest to the origin first.
std::vector<Surface> inside_out(std::vector<Surface> rest) {
  std::vector<Surface> ordered;
  while (!rest.empty()) {
    const auto rank = [&](const Surface& s) {
      const auto before = std::ranges::count_if(rest, [&](auto& o) { return precedes(o, s); });
      return std::pair(before, s.disc ? std::hypot(s.position, s.r_min) : s.position);
    };
    std::vector<decltype(rank(rest[0]))> ranks;
    for (const auto& s : rest) ranks.push_back(rank(s));
    const auto next = rest.begin() + (std::ranges::min_element(ranks) - ranks.begin());
    ordered.push_back(*next);
    rest.erase(next);
  }
  return ordered;
}

bool meet(const Layer& a, const Layer& b) {
  return a.r_min <= b.r_max && b.r_min <= a.r_max && a.z_min <= b.z_max && b.z_min <= a.z_max;
}

/// Path through a unit thickness for a straight track from the beam.
double obliquity(bool disc, double cot_theta) {
  return std::hypot(1.0, cot_theta) / (disc ? std::abs(cot_theta) : 1.0);
}

}  // namespace

Geometry::Geometry(const Tracker& tracker) : material(tracker.material), field(tracker.field_map) {
  if (tracker.layers.size() < 3 || tracker.layers.size() > kMaxLayers) {
    throw std::invalid_argument("a tracker needs 3 to 250 layers");
  }
  for (const auto& layer : tracker.layers) surfaces.push_back(to_surface(layer));
  for (int i = 0; i < std::ssize(surfaces); ++i) surfaces[i].number = i;
  surfaces = inside_out(std::move(surfaces));
  for (auto& s : surfaces) {
    const auto meets = [&](const Surface& other) { return meet(s.catchment, other.catchment); };
    s.overlaps = std::ranges::count_if(surfaces, meets) > 1;
    r_max = std::max(r_max, s.r_max);
    z_max = std::max({z_max, -s.z_min, s.z_max, kAlignmentMm});
    if (tracker.material.empty()) {
      material.push_back({s.disc, s.position, {s.v_min, s.v_max}, {kTypicalLayerX0}});
    }
  }
  sort_sensors(tracker);
  lump_material();
}

void Geometry::crossings(const Probe& p, std::vector<Crossing>& out) const {
  out.clear();
  // r^2 = d0^2 + (reach sin(k arc / 2))^2
  const double k = p.curvature, reach = 2 / k * std::sqrt(1 + k * p.d0);
  for (int i = 0; i < std::ssize(surfaces); ++i) {
    const Surface& s = surfaces[i];
    double r = s.position, z = s.position, arc = 0;
    if (s.disc) {
      if ((z - p.z0) * p.cot_theta <= 0) continue;
      arc = (z - p.z0) / p.cot_theta;
      if (k * arc > M_PI) continue;
      const double chord = reach * std::sin(k * arc / 2);
      r = std::sqrt(p.d0 * p.d0 + chord * chord);
    } else {
      const double sine2 = (r * r - p.d0 * p.d0) / (reach * reach);
      if (sine2 <= 0 || sine2 >= 1) continue;
      arc = 2 / k * std::asin(std::sqrt(sine2));
      z = p.z0 + p.cot_theta * arc;
    }
    const double v = s.disc ? r : z, slope = std::abs(s.disc ? 1 / p.cot_theta : p.cot_theta);
    const double fringe = kAlignmentMm + s.half_depth * slope;
    const double margin = std::min(v - s.v_min, s.v_max - v) - fringe;
    if (margin < -2 * fringe || (!out.empty() && arc <= out.back().arc)) continue;
    out.push_back({i, float(v), float(r), float(z), float(arc), float(margin)});
  }
}

void Geometry::sort_sensors(const Tracker& tracker) {
  using Axis = std::array<float, 3>;
  const auto dot = [](const Axis& a, const Axis& b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  };
  for (Surface& s : surfaces) {
    if (s.fine() || !(s.disc || s.stereo)) continue;
    std::set<std::array<long, 4>> seen;
    for (Sensor sensor : tracker.sensors) {
      auto& [centre, u, v] = sensor;
      const float r = std::sqrt(centre[0] * centre[0] + centre[1] * centre[1]);
      if (!meet(s, {.r_min = r, .r_max = r, .z_min = centre[2], .z_max = centre[2]})) continue;
      if (dot(v, s.disc ? centre : Axis{0, 0, 1}) < 0) v = {-v[0], -v[1], -v[2]};
      const Axis normal{u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2],
                        u[0] * v[1] - u[1] * v[0]};
      const std::array key{std::lround(10 * dot(normal, centre)), std::lround(1e3f * u[0]),
                           std::lround(1e3f * u[1]), std::lround(1e3f * u[2])};
      if (!seen.insert(key).second) continue;
      s.planes.sensors.push_back(sensor);
      for (int i = 0; i < 9; ++i) {
        s.planes.columns[i].push_back(std::array{centre, normal, u}[i / 3][i % 3]);
      }
    }
    for (auto& column : s.planes.columns) column.resize(column.size() + 16);
  }
}

// Straight probes share each shell between the layers before and after it, by distance. The finder
// then needs one look-up a layer, and gets the right angle and nearly the right offset.
void Geometry::lump_material() {
  std::vector<std::array<float, Surface::kBins>> probes(surfaces.size());
  std::vector<Crossing> path;
  std::vector<double> lumps;
  for (double z0 : {-80.0, 0.0, 80.0}) {
    for (double eta = -6.49; eta < 6.5; eta += 0.02) {
      const double t = std::sinh(eta);
      crossings({1e-7, 0, z0, t}, path);
      std::erase_if(path, [](const Crossing& c) { return c.margin < 0; });
      if (path.empty()) continue;
      lumps.assign(path.size(), 0);
      for (const auto& shell : material) {
        const double arc = shell.disc ? (shell.position - z0) / t : shell.position;
        const float v = float(shell.disc ? arc : z0 + t * arc);
        if (arc <= 0 || v <= shell.edges.front() || v >= shell.edges.back()) continue;
        const auto bin = std::ranges::upper_bound(shell.edges, v) - shell.edges.begin() - 1;
        const double x0 = shell.x0[bin] * obliquity(shell.disc, t);
        const auto next = std::ranges::upper_bound(path, arc, {}, &Crossing::arc) - path.begin();
        if (next == 0) {
          lumps.front() += x0;
        } else if (next < std::ssize(path)) {
          const double share = (arc - path[next - 1].arc) / (path[next].arc - path[next - 1].arc);
          lumps[next - 1] += x0 * (1 - share);
          lumps[next] += x0 * share;
        }
      }
      double moment = 0;
      for (std::size_t i = 0; i < path.size(); ++i) {
        Surface& s = surfaces[path[i].surface];
        s.x0[s.bin(path[i].v)] += float(lumps[i] / obliquity(s.disc, t));
        s.x0_before[s.bin(path[i].v)] += float(moment / (path[i].r * path[i].r));
        moment += lumps[i] * path[i].r * path[i].r;
        probes[path[i].surface][s.bin(path[i].v)] += 1;
      }
    }
  }
  for (std::size_t i = 0; i < surfaces.size(); ++i) {
    for (int bin = 0; bin < Surface::kBins; ++bin) {
      surfaces[i].x0[bin] /= std::max(probes[i][bin], 1.f);
      surfaces[i].x0_before[bin] /= std::max(probes[i][bin], 1.f);
    }
    // A bin that no probe crossed clear of the edge is like the nearest that one did.
    for (int bin = 0; bin < Surface::kBins; ++bin) {
      int nearest = -Surface::kBins;
      for (int other = 0; other < Surface::kBins; ++other) {
        if (probes[i][other] > 0 && std::abs(other - bin) < std::abs(nearest - bin))
          nearest = other;
      }
      surfaces[i].x0[bin] = nearest < 0 ? kTypicalLayerX0 : surfaces[i].x0[nearest];
      surfaces[i].x0_before[bin] = nearest < 0 ? kTypicalLayerX0 : surfaces[i].x0_before[nearest];
    }
  }
}

}  // namespace unhelix
