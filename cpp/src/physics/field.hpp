// The magnetic field in the form that the kernels use.
#pragma once

#include <array>
#include <vector>

#include "unhelix/isa.hpp"
#include "unhelix/tracker.hpp"

namespace unhelix {

/// A `FieldMap`, laid out so that one load fetches both components of two neighbours in r.
struct Field {
  /// Throws std::invalid_argument for a map that is not a whole grid.
  explicit Field(const FieldMap& map);

  /// Bz and Br at a finite place in mm, in units of Bz at the centre. Not for a uniform field.
  std::array<float, 2> at(float r, float z) const;

  bool uniform = true;                     ///< There is no map.
  bool none = false;                       ///< There is no field at all, and tracks are straight.
  bool sketch = false;                     ///< The field is known only on the axis.
  int r_nodes = 0, z_nodes = 0;            ///< The number of nodes in r and in z.
  float z_min = 0;                         ///< The z of the first nodes, in mm.
  float nodes_per_r = 0, nodes_per_z = 0;  ///< One over their spacing, in 1/mm.
  std::vector<float> nodes;                ///< Bz and Br of each node. r runs fastest.
};

template <Isa isa>
std::array<float, 2> field_components(const Field& field, float r, float z);

}  // namespace unhelix
