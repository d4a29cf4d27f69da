#include "unhelix/sensor.hpp"

#include <algorithm>
#include <deque>

#include "bindings.hpp"
#include "unhelix/floating_point.hpp"

namespace unhelix::bindings {
namespace {

PixelSensor read_sensor(const py::object& sensor) {
  const auto real = [&](const char* name) { return sensor.attr(name).cast<double>(); };
  const auto whole = [&](const char* name) { return sensor.attr(name).cast<int>(); };
  return {real("pitch_x"),     real("pitch_y"),      real("thickness"), real("bias"),
          real("temperature"), real("noise"),        real("threshold"), whole("tot_bits"),
          real("tot_step"),    whole("time_slices"), real("slice_time")};
}

/// Views of the arrays in a dict, which live as long as this does.
class CrossingColumns {
 public:
  CrossingColumns(const py::dict& columns, std::size_t size, bool fatras) {
    const auto view = [&](const char* name, bool required = true) -> std::span<const double> {
      if (!required && !columns.contains(name)) return {};
      const auto& array = arrays_.emplace_back(columns[name].cast<Array<double>>());
      return column(array, name, array.size() == 1 ? 1 : static_cast<py::ssize_t>(size));
    };
    crossings = {.size = size,
                 .x = view("x", false),
                 .y = view("y", false),
                 .cot_alpha = view("cot_alpha"),
                 .cot_beta = view("cot_beta"),
                 .momentum = view("momentum"),
                 .mass = view("mass"),
                 .charge = view("charge"),
                 .field_x = view("field"),
                 .field_y = view("field_y"),
                 .deposit = view("deposit", false),
                 .offsets = {}};
    if (columns.contains("deposit"))
      crossings.model = fatras ? LossModel::fatras : LossModel::exact;
  }

  Crossings crossings;

 private:
  std::deque<Array<double>> arrays_;
};

py::dict clusters(const py::object& settings, const py::dict& columns, std::size_t size,
                  bool fatras, const Array<std::int64_t>& offsets, std::uint64_t seed,
                  std::uint64_t first, bool slices) {
  const PixelSensor sensor = read_sensor(settings);
  CrossingColumns in(columns, size, fatras);
  const auto groups = in.crossings.offsets = column(offsets, "offsets");
  if (!groups.empty() && (groups.front() != 0 || groups.back() != static_cast<std::int64_t>(size) ||
                          !std::ranges::is_sorted(groups))) {
    throw py::value_error("offsets must rise from 0 to the number of crossings, " +
                          std::to_string(size));
  }
  Clusters out;
  {
    py::gil_scoped_release release;
    QuietFloatingPoint quiet;
    out = simulate_clusters(sensor, in.crossings, seed, first, slices);
  }
  py::dict result;
  const auto give = [&](const char* name, auto& values) {
    result[name] = to_numpy(std::move(values));
  };
  give("charge", out.charge);
  give("x", out.x);
  give("y", out.y);
  give("size_x", out.size_x);
  give("size_y", out.size_y);
  give("saturated", out.saturated);
  give("offsets", out.offsets);
  give("column", out.column);
  give("row", out.row);
  give("pixel_charge", out.pixel_charge);
  give("pixel_slices", out.pixel_slices);
  return result;
}

py::array_t<double> losses(const py::object& settings, const py::dict& columns, std::size_t size,
                           bool fatras, std::uint64_t seed) {
  const PixelSensor sensor = read_sensor(settings);
  const CrossingColumns in(columns, size, fatras);
  std::vector<double> totals;
  {
    py::gil_scoped_release release;
    QuietFloatingPoint quiet;
    totals = simulate_losses(sensor, in.crossings, seed);
  }
  return to_numpy(std::move(totals));
}

py::array_t<float> read_out(const py::object& settings, const Array<float>& charges) {
  const PixelSensor sensor = read_sensor(settings);
  const auto in = column(charges, "charges");
  std::vector<float> out(in.size());
  {
    py::gil_scoped_release release;
    QuietFloatingPoint quiet;
    std::ranges::transform(
        in, out.begin(), [&](float charge) { return static_cast<float>(sensor.read_out(charge)); });
  }
  return to_numpy(std::move(out));
}

const Submodule submodule("sensor", [](py::module_& module) {
  module.def("clusters", &clusters);
  module.def("losses", &losses);
  module.def("read_out", &read_out);
});

}  // namespace
}  // namespace unhelix::bindings
