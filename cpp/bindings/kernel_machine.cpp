#include "unhelix/kernel_machine.hpp"

#include <pybind11/stl.h>

#include <array>

#include "bindings.hpp"
#include "unhelix/cluster_shape.hpp"
#include "unhelix/floating_point.hpp"

namespace unhelix::bindings {
namespace {

using Parameters = std::array<double, 4>;

Samples<double> points(const Array<double>& array, const char* name) {
  if (array.ndim() != 2) {
    throw py::value_error(std::string(name) + " must be two-dimensional, got " +
                          std::to_string(array.ndim()) + " dimensions");
  }
  return {array.data(), static_cast<std::size_t>(array.shape(0)),
          static_cast<std::size_t>(array.shape(1))};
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
    const QuietFloatingPoint quiet;
    decision_function({p[0], p[1], p[2], p[3]}, centres, factors, bias, rows, out, isa);
  }
  return result;
}

py::tuple features(const Array<float>& charges, const Array<double>& y0, const Array<double>& mean,
                   const Array<double>& scale) {
  if (charges.ndim() != 2 || charges.shape(1) == 0 || charges.shape(1) % kProfileRows != 0) {
    throw py::value_error("charges must hold whole profiles of 13 rows for each cluster");
  }
  const auto size = charges.shape(0), width = charges.shape(1) + 1;
  const auto y = column(y0, "y0", size), centre = column(mean, "mean", width);
  std::vector<double> gain;
  for (const double value : column(scale, "scale", width)) gain.push_back(1 / value);
  py::array_t<double> values({size, width});
  py::array_t<bool> sound(size);
  const Samples<float> in{charges.data(), y.size(), gain.size() - 1};
  const auto out = writable(values);
  bool* flags = sound.mutable_data();
  {
    py::gil_scoped_release unlocked;
    const QuietFloatingPoint quiet;
    for (std::size_t i = 0; i < in.size; ++i) {
      const auto row = out.subspan(i * gain.size(), gain.size());
      flags[i] = cluster_shape(in[i], y[i], row);
      for (std::size_t f = 0; f < row.size(); ++f) row[f] = (row[f] - centre[f]) * gain[f];
    }
  }
  return py::make_tuple(values, sound);
}

const Submodule submodule("kernel_machine", [](py::module_& module) {
  module.def("matrix", &matrix);
  module.def("decide", &decide);
  module.def("features", &features);
});

}  // namespace
}  // namespace unhelix::bindings
