// The field lookup, for code that is not vectorised.
#include "physics/vectorised/field.hpp"

namespace unhelix {

template <>
std::array<float, 2> field_components<UNHELIX_ISA::kIsa>(const Field& field, float r, float z) {
  const auto b = UNHELIX_ISA::field_at(field, UNHELIX_ISA::splat(r), UNHELIX_ISA::splat(z));
  return {b.z[0], b.r[0]};
}

}  // namespace unhelix
