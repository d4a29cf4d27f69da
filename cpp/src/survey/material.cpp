#include <stdexcept>

#include "unhelix/survey.hpp"

namespace unhelix::survey {

std::optional<Material> average_material(const Shell& shell) {
  if (shell.edges.size() < 2 || shell.slabs.size() % (shell.edges.size() - 1) != 0) {
    throw std::invalid_argument("a shell needs the same number of slabs for each of its bins");
  }
  const std::size_t bins = shell.edges.size() - 1, around = shell.slabs.size() / bins;
  std::vector<double> x0(bins);
  Slab all;
  for (std::size_t i = 0; i < shell.slabs.size(); ++i) {
    const Slab& slab = shell.slabs[i];
    x0[shell.along_first ? i % bins : i / around] += slab.x0 / static_cast<double>(around);
    all.x0 += slab.x0, all.grams += slab.grams;
  }
  if (all.x0 <= 0) return std::nullopt;
  Material material;
  material.disc = shell.disc;
  material.position = static_cast<float>(shell.position);
  material.edges.assign(shell.edges.begin(), shell.edges.end());
  material.x0.assign(x0.begin(), x0.end());
  material.grams_per_x0 = static_cast<float>(all.grams / all.x0);
  return material;
}

std::optional<Material> module_material(const ModuleLayer& layer, const Slab& slab) {
  return average_material(
      {layer.disc,
       layer.position,
       layer.disc ? std::vector{layer.r_min, layer.r_max} : std::vector{layer.z_min, layer.z_max},
       {{layer.cover * slab.x0, layer.cover * slab.grams}}});
}

}  // namespace unhelix::survey
