#include "physics/field.hpp"

#include <stdexcept>

namespace unhelix {

Field::Field(const FieldMap& map) : uniform(map.bz.empty()), sketch(map.sketch) {
  if (uniform) return;
  r_nodes = map.r_nodes;
  z_nodes = r_nodes > 0 ? int(map.bz.size()) / r_nodes : 0;
  if (r_nodes < 2 || z_nodes < 2 || std::ssize(map.bz) != r_nodes * z_nodes ||
      map.br.size() != map.bz.size() || !(map.r_max > 0 && map.z_max > map.z_min)) {
    throw std::invalid_argument("a field map needs Bz and Br on a grid of at least 2 by 2 nodes");
  }
  z_min = map.z_min;
  nodes_per_r = float(r_nodes - 1) / map.r_max;
  nodes_per_z = float(z_nodes - 1) / (map.z_max - map.z_min);
  for (std::size_t i = 0; i < map.bz.size(); ++i) nodes.insert(nodes.end(), {map.bz[i], map.br[i]});
}

std::array<float, 2> Field::at(float r, float z) const {
  return field_components<Isa::baseline>(*this, r, z);
}

}  // namespace unhelix
