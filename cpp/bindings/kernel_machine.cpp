#include "unhelix/kernel_machine.hpp"

#include <pybind11/stl.h>

#include <array>

#include "bindings.hpp"

namespace unhelix::bindings {
namespace {

using Parameters = std::array<double, 4>;

Points<double> points(const Array<double>& array, const char* name) {
  if (array.ndim() != 2) {
    throw py::value_error(std::string(name) + " must be two-dimensional, got " +
                          std::to_string(array.ndim()) + " dimensions");
  }
  return {array.data(), static_cast<std::size_t>(array.shape(0)),
          static_cast<std::size_t>(array.shape(1))};
}

std::span<double> writable(py::array_t<double>& array) {
  return {array.mutable_data(), static_cast<std::size_t>(array.size())};
}

py::array_t<double> matrix(Parameters p, const Array<double>& a, const Array<double>& b) {
  const auto rows = points(a, "X"), columns = points(b, "Y");
  py::array_t<double> result({rows.size, columns.size});
  const auto out = writable(result);
  const Isa isa = choose_isa();
  {
    py::gil_scoped_release unlocked;
    kernel_matrix({p[0], p[1], p[2], p[3]}, rows, columns, out, isa);
  }
  return result;
}

py::array_t<double> decide(Parameters p, const Array<double>& support, const Array<double>& weights,
                           double bias, const Array<double>& x) {
  const auto centres = points(support, "support"), rows = points(x, "X");
  const auto factors = column(weights, "weights", support.shape(0));
  py::array_t<double> result(x.shape(0));
  const auto out = writable(result);
  const Isa isa = choose_isa();
  {
    py::gil_scoped_release unlocked;
    decision_function({p[0], p[1], p[2], p[3]}, centres, factors, bias, rows, out, isa);
  }
  return result;
}

const Submodule submodule("kernel_machine", [](py::module_& module) {
  module.def("matrix", &matrix);
  module.def("decide", &decide);
});

}  // namespace
}  // namespace unhelix::bindings
