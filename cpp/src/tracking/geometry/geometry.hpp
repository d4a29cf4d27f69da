// The tracker in the form that the kernels use.
#pragma once

#include <array>
#include <bitset>
#include <vector>

#include "physics/field.hpp"
#include "tracking/geometry/surface.hpp"

namespace unhelix {

/// A bit for each place in `Geometry::surfaces`.
using LayerSet = std::bitset<256>;

struct Geometry {
  explicit Geometry(const Tracker& tracker, bool has_field = true);

  /// The layers that `probe` crosses or grazes until it turns back, inside out.
  void crossings(const Probe& probe, std::vector<Crossing>& out) const;

  std::vector<Surface> surfaces;  ///< The layers, as a track from the origin meets them.
  /// Their places as a backward and as a forward track meets them. Where discs stand within the
  /// beam region, it may start beyond some and cross those first.
  std::array<std::vector<int>, 2> order;
  std::array<std::vector<int>, 2> rank;  ///< Where each layer stands in `order`.
  std::vector<Material> material;        ///< Every shell of matter.
  float r_max = 0, z_max = 0;            ///< The largest r and |z| of any layer, in mm.
  Field field;                           ///< The shape of the magnetic field.

 private:
  void sort_sensors(const Tracker& tracker);
  void lump_material();
};

}  // namespace unhelix
