// The tracker in the form that the kernels use.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "physics/constants.hpp"
#include "physics/field.hpp"
#include "unhelix/tracker.hpp"

namespace unhelix {

/// The sensors of a layer that differ in plane or in axes, with v pointing up in r or z.
struct SensorPlanes {
  std::vector<Sensor> sensors;
  /// The components of centre, normal and u, padded to whole vectors with zeros.
  std::array<std::vector<float>, 9> columns;
};

/// A layer as a thin surface. Its coordinate v is z on a cylinder and r on a disc.
struct Surface : Layer {
  static constexpr int kBins = 32;  ///< along v; a set of them is one 32-bit mask

  int number = 0;        ///< its place in `Tracker::layers`
  float position = 0;    ///< radius or z of the middle
  float half_depth = 0;  ///< hits lie this far to either side of it
  float v_min = 0, v_max = 0;
  float bins_per_mm = 0;
  Layer catchment;        ///< the box, widened by the resolution, whose points are this layer's
  bool overlaps = false;  ///< the catchment meets another layer's
  /// Radiation lengths, as if all matter around this layer were on it.
  std::array<float, kBins> x0{};
  /// Radiation lengths along a track before it gets here, each times the square of its radius over
  /// this layer's: how far scattering turns the track away from the beam.
  std::array<float, kBins> x0_before{};

  SensorPlanes planes;  ///< empty where facing the beam is close enough

  int bin(float v) const { return int(std::clamp((v - v_min) * bins_per_mm, 0.f, kBins - 1.f)); }
  bool fine() const { return sigma_v < 5 * sigma_u; }  ///< pixels, as opposed to strips
};

/// A helix that leaves the beam region outward; it maps the detector for the planner.
struct Probe {
  double curvature, d0, z0, cot_theta;
};

struct Crossing {
  int surface;
  float v;
  float r, z;
  float arc;     ///< transverse path from the perigee
  float margin;  ///< inside the layer's edge by this much in v; negative if only grazing it
};

struct Geometry {
  explicit Geometry(const Tracker& tracker);

  /// The layers that `probe` crosses or grazes until it turns back, inside out.
  void crossings(const Probe& probe, std::vector<Crossing>& out) const;

  std::vector<Surface> surfaces;  ///< a track from the beam region meets them in this order
  std::vector<Material> material;
  float r_max = 0, z_max = 0;

  Field field;

 private:
  void sort_sensors(const Tracker& tracker);
  void lump_material();
};

}  // namespace unhelix
