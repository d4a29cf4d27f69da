#include "unhelix/seeder.hpp"

#include <pybind11/stl.h>

#include <optional>

#include "bindings.hpp"

namespace unhelix::bindings {
namespace {

/// The fields of `unhelix.seeding.Candidates`, in their order. All arrays share one owner, since
/// making them takes as long as finding a few tracks.
py::dict to_columns(Tracks&& tracks, bool fitted) {
  auto* t = new Tracks(std::move(tracks));
  const py::capsule owner(t, [](void* p) { delete static_cast<Tracks*>(p); });
  const auto flat = [&]<class T>(const std::vector<T>& values) {
    return py::array_t<T>(std::ssize(values), values.data(), owner);
  };
  const auto flags = [&](const std::vector<std::uint8_t>& values) {
    return py::array(py::dtype::of<bool>(), std::ssize(values), values.data(), owner);
  };
  py::dict columns;
  columns["offsets"] = flat(t->offsets);
  columns["hits"] = flat(t->hits);
  columns["seeds"] =
      py::array_t<std::int32_t>({std::ssize(t->seeds) / 3, py::ssize_t{3}}, t->seeds.data(), owner);
  columns["pt"] = flat(t->pt);
  columns["eta"] = flat(t->eta);
  columns["phi"] = flat(t->phi);
  columns["d0"] = flat(t->d0);
  columns["z0"] = flat(t->z0);
  columns["charge"] = flat(t->charge);
  columns["chi2"] = flat(t->chi2);
  columns["ndf"] = flat(t->ndf);
  columns["displaced"] = flags(t->displaced);
  columns["probability"] = flat(t->probability);
  columns["n_holes"] = flat(t->n_holes);
  columns["n_outliers"] = flat(t->n_outliers);
  const py::object none = py::none();
  constexpr py::ssize_t kParameters = 5;
  columns["covariance"] =
      fitted ? py::array_t<float>({std::ssize(t->covariance) / (kParameters * kParameters),
                                   kParameters, kParameters},
                                  t->covariance.data(), owner)
             : none;
  columns["n_off_layer"] = t->off_layer;
  columns["n_capped"] = t->capped;
  columns["outliers"] = fitted ? flags(t->outliers) : none;
  return columns;
}

using Numbers = Array<float>;
using Indices = Array<std::int32_t>;

Points points_of(const Numbers& x, const Numbers& y, const Numbers& z) {
  return {column(x, "x"), column(y, "y", x.size()), column(z, "z", x.size())};
}

py::dict search(const Seeder& seeder, const Numbers& x, const Numbers& y, const Numbers& z,
                std::optional<float> mass) {
  const Points points = points_of(x, y, z);
  return to_columns(
      without_gil([&] { return mass ? seeder.fit(points, *mass) : seeder.find(points); }),
      mass.has_value());
}

py::array_t<float> evidence(const Seeder& seeder, const Numbers& x, const Numbers& y,
                            const Numbers& z) {
  const Points points = points_of(x, y, z);
  return to_numpy(without_gil([&] { return seeder.find(points); }).evidence);
}

std::uint64_t scanned(const Seeder& seeder, const Numbers& x, const Numbers& y, const Numbers& z) {
  const Points points = points_of(x, y, z);
  return without_gil([&] { return seeder.find(points); }).scanned;
}

py::dict refit(const Seeder& seeder, const Numbers& x, const Numbers& y, const Numbers& z,
               const Indices& offsets, const Indices& hits, const Numbers& masses) {
  const Points points = points_of(x, y, z);
  const HitLists lists{column(offsets, "offsets"), column(hits, "hits")};
  const auto each = column(masses, "mass");
  return to_columns(without_gil([&] { return seeder.refit(points, lists, each); }), true);
}

py::dict residuals(const Seeder& seeder, const Numbers& x, const Numbers& y, const Numbers& z,
                   const Indices& offsets, const Indices& hits, float mass,
                   const Numbers& extra_variances) {
  using namespace py::literals;
  const Points points = points_of(x, y, z);
  const HitLists lists{column(offsets, "offsets"), column(hits, "hits")};
  const auto extra = column(extra_variances, "extra_variances");
  Tracks t = without_gil([&] { return seeder.residuals(points, lists, mass, extra); });
  return py::dict("layers"_a = to_numpy(std::move(t.layers)),
                  "residuals"_a = to_numpy(std::move(t.residuals)));
}

Tracker make_tracker(std::vector<Layer> layers, std::vector<Material> material, FieldMap field_map,
                     const Array<float>& sensors) {
  const auto numbers = column(sensors, "sensors");
  Tracker tracker{std::move(layers), std::move(material), std::move(field_map), {}};
  for (std::size_t i = 0; i + 9 <= numbers.size(); i += 9) {
    const float* n = &numbers[i];
    tracker.sensors.push_back({{n[0], n[1], n[2]}, {n[3], n[4], n[5]}, {n[6], n[7], n[8]}});
  }
  return tracker;
}

Seeder::Method method_called(const std::string& name) {
  if (name == "triplets") return Seeder::Method::triplets;
  if (name == "scan") return Seeder::Method::scan;
  throw std::invalid_argument("method must be triplets or scan, got " + name);
}

void define(py::module_& module) {
  using py::arg;
  module.attr("MAX_POINTS") = Seeder::kMaxPoints;
  // For unhelix._native, whose tracks stay on ACTS's whiteboard.
  module.def("columns", [](const py::capsule& tracks, bool fitted) {
    return to_columns(Tracks(*tracks.get_pointer<Tracks>()), fitted);
  });
  py::class_<Layer>(module, "Layer")
      .def(py::init<bool, float, float, float, float, float, float, bool, float, float>());
  py::class_<Material>(module, "Material")
      .def(py::init<bool, float, std::vector<float>, std::vector<float>, float>());
  py::class_<FieldMap>(module, "FieldMap")
      .def(py::init<>())
      .def(py::init<int, float, float, float, std::vector<float>, std::vector<float>, bool>());
  py::class_<Tracker>(module, "Tracker").def(py::init(&make_tracker));
  py::class_<Seeder>(module, "Seeder")
      .def(py::init([](const Tracker& tracker, float field, float min_pt, bool displaced,
                       float max_d0, float max_z0, float beam_x, float beam_y, float beam_z,
                       int threads, const std::string& simd, float min_probability,
                       const std::string& method) {
             return std::make_unique<Seeder>(
                 tracker,
                 Seeder::Config{field, min_pt, displaced, max_d0, max_z0, beam_x, beam_y, beam_z,
                                threads, choose_isa(simd), min_probability, method_called(method)});
           }),
           arg("tracker"), py::kw_only(), arg("field"), arg("min_pt"), arg("displaced"),
           arg("max_d0"), arg("max_z0"), arg("beam_x"), arg("beam_y"), arg("beam_z"),
           arg("threads"), arg("simd"), arg("min_probability"), arg("method"))
      .def("search", &search, arg("x"), arg("y"), arg("z"), arg("mass"))
      .def("evidence", &evidence)
      .def("scanned", &scanned)
      .def("refit", &refit)
      .def("residuals", &residuals);
}

const Submodule submodule("seeder", define);

}  // namespace
}  // namespace unhelix::bindings
