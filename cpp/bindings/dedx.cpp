#include "unhelix/dedx.hpp"

#include <pybind11/stl.h>

#include <algorithm>
#include <tuple>

#include "bindings.hpp"
#include "unhelix/floating_point.hpp"

namespace unhelix::bindings {
namespace {

/// Rows of shape (2, paths, ionisations, kRow), and the first value and step of those two axes.
using Table = std::tuple<Array<float>, float, float, float, float>;

std::span<const std::int64_t> track_offsets(const Array<std::int64_t>& array, py::ssize_t hits) {
  const auto offsets = column(array, "offsets");
  if (offsets.empty() || offsets.front() != 0 || offsets.back() != hits ||
      !std::ranges::is_sorted(offsets)) {
    throw py::value_error("offsets must rise from 0 to the number of hits, " +
                          std::to_string(hits));
  }
  return offsets;
}

py::tuple moments(const Array<std::int64_t>& starts, const Array<double>& hits, std::size_t drop,
                  double fraction, double threshold, bool drop_ties) {
  const auto values = column(hits, "dedx");
  const auto offsets = track_offsets(starts, hits.size());
  py::array_t<double> mean(starts.size() - 1), variance(starts.size() - 1);
  const auto means = writable(mean), variances = writable(variance);
  {
    py::gil_scoped_release release;
    QuietFloatingPoint quiet;
    truncated_moments(offsets, values, {drop, fraction, threshold, drop_ties}, means, variances);
  }
  return py::make_tuple(mean, variance);
}

py::tuple ordered(const Array<std::int64_t>& starts, const Array<double>& hits, std::size_t slots) {
  const auto values = column(hits, "dedx");
  const auto offsets = track_offsets(starts, hits.size());
  py::array_t<double> sorted({starts.size() - 1, static_cast<py::ssize_t>(slots)});
  py::array_t<std::int32_t> count(starts.size() - 1);
  const auto rows = writable(sorted);
  const auto counts = writable(count);
  {
    py::gil_scoped_release release;
    QuietFloatingPoint quiet;
    order_statistics(offsets, values, slots, rows, counts);
  }
  return py::make_tuple(sorted, count);
}

ResponseTable view_table(const Table& table) {
  const auto& [rows, path_first, path_step, first, step] = table;
  if (rows.ndim() != 4 || rows.shape(0) != 2 || rows.shape(1) < 2 || rows.shape(2) < 2 ||
      rows.shape(3) != ResponseTable::kRow) {
    throw py::value_error("a response table has the wrong shape");
  }
  return {{path_first, path_step, static_cast<int>(rows.shape(1))},
          {first, step, static_cast<int>(rows.shape(2))},
          rows.data()};
}

py::dict identities(const std::vector<Table>& responses, const Array<std::int64_t>& offsets,
                    const Array<double>& charge, const Array<double>& path,
                    const Array<std::uint8_t>& saturated, const Array<std::uint8_t>& table,
                    const Array<double>& momentum, const Array<double>& matter,
                    const Array<double>& masses, const Array<double>& priors,
                    const std::string& simd) {
  std::vector<ResponseTable> tables;
  for (const Table& response : responses) tables.push_back(view_table(response));
  const py::ssize_t n = charge.size(), tracks = offsets.size() - 1, kinds = masses.size();
  const ChargedHits hits{track_offsets(offsets, n), column(charge, "charge"),
                         column(path, "path", n),
                         column(saturated, "saturated", saturated.size() > 0 ? n : 0),
                         column(table, "sensor", table.size() > 0 ? n : 0)};
  const Hypotheses hypotheses{
      column(momentum, "momentum", tracks),
      column(matter, "matter", matter.size() > 0 ? tracks : 0), column(masses, "masses"),
      column(priors, "priors", priors.size() == kinds ? kinds : kinds * tracks)};
  if (tables.size() <= (hits.table.empty() ? 0u : std::ranges::max(hits.table))) {
    throw py::value_error("a hit names a calibration that is not given");
  }

  py::dict result;
  const auto add = [&]<class T>(const char* name, T, std::vector<py::ssize_t> shape) {
    py::array_t<T> array(shape);
    result[name] = array;
    return writable(array);
  };
  const Identities out{add("log_likelihood", 0.0f, {kinds, tracks}),
                       add("prob", 0.0f, {kinds, tracks}),
                       add("nsigma", 0.0f, {kinds, tracks}),
                       add("mass", 0.0f, {tracks}),
                       add("mass_lower", 0.0f, {tracks}),
                       add("dedx_hits", std::int32_t{}, {tracks}),
                       add("dedx_saturated_hits", std::int32_t{}, {tracks})};
  const Isa isa = choose_isa(simd);
  {
    py::gil_scoped_release release;
    QuietFloatingPoint quiet;
    dispatch(isa, [&](auto tag) { identify<tag()>(tables, hits, hypotheses, out); });
  }
  return result;
}

py::array_t<double> speeds() {
  std::vector<double> values;
  for (int node = 0; node < SpeedGrid::kNodes; ++node)
    values.push_back(SpeedGrid::beta_gamma(node));
  return to_numpy(std::move(values));
}

const Submodule submodule("dedx", [](py::module_& module) {
  module.def("moments", &moments);
  module.def("ordered", &ordered);
  module.def("identities", &identities);
  module.def("speeds", &speeds);
});

}  // namespace
}  // namespace unhelix::bindings
