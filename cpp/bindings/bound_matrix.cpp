// ACTS's Python bindings can read a track's covariance but offer no way to make one. pybind11's
// conduit hands out the address of a bound object to a module that names its C++ type.
#include <pybind11/conduit/pybind11_conduit_v1.h>

#include <algorithm>

#include "bindings.hpp"

namespace Eigen {
/// Stands for Eigen's class of this name, of which a fixed-size one is just its numbers.
template <class Scalar, int Rows, int Columns, int Options, int MaxRows, int MaxColumns>
class Matrix {
 public:
  Scalar values[Rows * Columns];
};
}  // namespace Eigen

namespace unhelix::bindings {
namespace {

void fill(py::handle matrix, const Array<double>& values) {
  using BoundMatrix = Eigen::Matrix<double, 6, 6, 0, 6, 6>;
  const auto numbers = column(values, "values", 36);
  auto* target = pybind11_conduit_v1::get_type_pointer_ephemeral<BoundMatrix>(matrix.ptr());
  if (!target) {
    PyErr_Clear();
    throw py::type_error("not an acts.BoundMatrix, or ACTS was built with another C++ library");
  }
  std::ranges::copy(numbers, target->values);
}

const Submodule submodule("bound_matrix", [](py::module_& module) { module.def("fill", &fill); });

}  // namespace
}  // namespace unhelix::bindings
