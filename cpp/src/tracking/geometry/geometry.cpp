#include "tracking/geometry/geometry.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <stdexcept>

namespace unhelix {
namespace {

/// The radiation lengths of a silicon layer with its supports and services.
constexpr float kTypicalLayerX0 = 0.025f;
/// A layer's number fits one byte.
constexpr std::size_t kMaxLayers = 250;

/// Topological order; where the layers leave a choice or a cycle, the nearest to the origin first.
std::vector<Surface> inside_out(std::vector<Surface> rest) {
  std::vector<Surface> ordered;
  while (!rest.empty()) {
    const auto rank = [&](const Surface& s) {
      const auto before = std::ranges::count_if(rest, [&](auto& o) { return o.precedes(s); });
      return std::pair(before, std::hypot(s.position, s.along(s.r_min, 0.f)));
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

Geometry::Geometry(const Tracker& tracker, bool has_field)
    : material(tracker.material), field(has_field ? tracker.field_map : FieldMap{}) {
  field.none = !has_field;
  if (tracker.layers.size() < 3 || tracker.layers.size() > kMaxLayers) {
    throw std::invalid_argument("a tracker needs 3 to 250 layers");
  }
  for (const auto& layer : tracker.layers) surfaces.emplace_back(layer, int(surfaces.size()));
  surfaces = inside_out(std::move(surfaces));
  for (auto& s : surfaces) {
    const auto meets = [&](const Surface& other) { return meet(s.catchment, other.catchment); };
    s.overlaps = std::ranges::count_if(surfaces, meets) > 1;
    r_max = std::max(r_max, s.r_max);
    z_max = std::max({z_max, -s.z_min, s.z_max, kLayerMarginMm});
    if (tracker.material.empty()) {
      material.push_back({s.disc, s.position, {s.v_min, s.v_max}, {kTypicalLayerX0}});
    }
  }
  for (const bool forward : {false, true}) {
    auto& places = order[forward];
    places.resize(surfaces.size());
    std::iota(places.begin(), places.end(), 0);
    std::ranges::stable_sort(places, std::greater{}, [&](int place) {
      return surfaces[place].is_upstream(forward) ? std::abs(surfaces[place].position) : -1;
    });
    rank[forward].resize(places.size());
    for (int turn = 0; const int place : places) rank[forward][place] = turn++;
  }
  sort_sensors(tracker);
  lump_material();
}

void Geometry::crossings(const Probe& p, std::vector<Crossing>& out) const {
  out.clear();
  for (const int place : order[p.cot_theta > 0]) {
    const auto crossing = surfaces[place].crossing(p);
    if (!crossing || (!out.empty() && crossing->arc <= out.back().arc)) continue;
    out.emplace_back(*crossing).surface = place;
  }
}

void Geometry::sort_sensors(const Tracker& tracker) {
  using Axis = std::array<float, 3>;
  const auto dot = [](const Axis& a, const Axis& b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  };
  for (Surface& s : surfaces) {
    if (!s.needs_sensors()) continue;
    std::set<std::array<long, 4>> seen;
    for (Sensor sensor : tracker.sensors) {
      auto& [centre, u, v] = sensor;
      const float r = std::sqrt(centre[0] * centre[0] + centre[1] * centre[1]);
      if (!meet(s, {.r_min = r, .r_max = r, .z_min = centre[2], .z_max = centre[2]})) continue;
      if (dot(v, s.along(centre, Axis{0, 0, 1})) < 0) v = {-v[0], -v[1], -v[2]};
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
