// The magnetic field in the form that the kernels use.
#pragma once

#include <vector>

#include "unhelix/tracker.hpp"

namespace unhelix {

/// A `FieldMap`, laid out so that one load fetches both components of two neighbours in r.
struct Field {
  /// Throws std::invalid_argument for a map that is not a whole grid.
  explicit Field(const FieldMap& map);

  bool uniform = true;
  bool sketch = false;  ///< see `FieldMap::sketch`
  int r_nodes = 0, z_nodes = 0;
  float z_min = 0;
  float nodes_per_r = 0, nodes_per_z = 0;  ///< 1/mm
  std::vector<float> nodes;                ///< Bz and Br of each; r runs fastest
};

}  // namespace unhelix
