// Refusing events that cannot be searched. Each function throws std::invalid_argument.
#pragma once

#include "unhelix/seeder.hpp"

namespace unhelix {

/// Check the lengths of the columns, and the values of all but the coordinates.
void check_points(const Points& points);

/// Name the first point whose coordinates are not finite. There must be one.
[[noreturn]] void refuse_non_finite(const Points& points);

void check_mass(float mass);

}  // namespace unhelix
