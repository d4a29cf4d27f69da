#include "unhelix/seeder.hpp"

#include <pybind11/stl.h>

#include <optional>

#include "bindings.hpp"
#include "tracking/resolution/probability.hpp"

namespace unhelix::bindings {
namespace {

/// The fields of `unhelix.seeding.Candidates`, in their order. All arrays share one owner, since
/// making them takes as long as finding a few tracks.
py::dict to_columns(Tracks&& tracks, bool fitted, bool timed) {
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
  columns["layers"] = flat(t->layers);
  columns["merged"] = flags(t->merged);
  columns["t0"] = timed ? flat(t->t0) : none;
  columns["sigma_t0"] = timed ? flat(t->sigma_t0) : none;
  return columns;
}

using Numbers = Array<float>;
using Indices = Array<std::int32_t>;

/// An event, and the arrays that it views. `own` has the optional columns of `Points` by name.
struct Event {
  Event(const Numbers& x, const Numbers& y, const Numbers& z, const py::kwargs& own)
      : points{column(x, "x"), column(y, "y", x.size()), column(z, "z", x.size())},
        timed(own.contains("sigma_t")) {
    const auto view = [&](const char* name) -> std::span<const float> {
      if (!own.contains(name)) return {};
      return column(arrays.emplace_back(own[name].cast<Numbers>()), name, x.size());
    };
    points.sigma_u = view("sigma_u"), points.sigma_v = view("sigma_v");
    points.angle = view("angle"), points.t = view("t"), points.sigma_t = view("sigma_t");
    if (arrays.size() != own.size()) throw py::type_error("a column of the hits is unknown");
  }

  std::vector<Numbers> arrays;
  Points points;
  bool timed;
};

py::dict search(const Seeder& seeder, const Numbers& x, const Numbers& y, const Numbers& z,
                std::optional<float> mass, const py::kwargs& own) {
  const Event event(x, y, z, own);
  return to_columns(without_gil([&] {
                      return mass ? seeder.fit(event.points, *mass) : seeder.find(event.points);
                    }),
                    mass.has_value(), event.timed);
}

py::array_t<float> evidence(const Seeder& seeder, const Numbers& x, const Numbers& y,
                            const Numbers& z, const py::kwargs& own) {
  const Event event(x, y, z, own);
  return to_numpy(without_gil([&] { return seeder.find(event.points); }).evidence);
}

std::uint64_t scanned(const Seeder& seeder, const Numbers& x, const Numbers& y, const Numbers& z) {
  const Event event(x, y, z, {});
  return without_gil([&] { return seeder.find(event.points); }).scanned;
}

py::array_t<std::int32_t> layers_of(const Seeder& seeder, const Numbers& x, const Numbers& y,
                                    const Numbers& z) {
  const Event event(x, y, z, {});
  return to_numpy(without_gil([&] { return seeder.layers_of(event.points); }));
}

py::dict refit(const Seeder& seeder, const Numbers& x, const Numbers& y, const Numbers& z,
               const Indices& offsets, const Indices& hits, const Array<std::uint8_t>& merged,
               const Numbers& masses, const py::kwargs& own) {
  const Event event(x, y, z, own);
  const HitLists lists{column(offsets, "offsets"), column(hits, "hits"), column(merged, "merged")};
  const auto each = column(masses, "mass");
  return to_columns(without_gil([&] { return seeder.refit(event.points, lists, each); }), true,
                    event.timed);
}

py::dict residuals(const Seeder& seeder, const Numbers& x, const Numbers& y, const Numbers& z,
                   const Indices& offsets, const Indices& hits, float mass,
                   const Numbers& extra_variances, const py::kwargs& own) {
  using namespace py::literals;
  const Event event(x, y, z, own);
  const HitLists lists{column(offsets, "offsets"), column(hits, "hits")};
  const auto extra = column(extra_variances, "extra_variances");
  Tracks t = without_gil([&] { return seeder.residuals(event.points, lists, mass, extra); });
  return py::dict("hits"_a = to_numpy(std::move(t.hits)),
                  "layers"_a = to_numpy(std::move(t.layers)),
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
  std::vector<std::string_view> inputs;
  for (const Input& input : kInputs) inputs.push_back(input.name);
  module.attr("EVIDENCE") = inputs;
  // For unhelix._native, whose tracks stay on ACTS's whiteboard.
  module.def("columns", [](const py::capsule& tracks, bool fitted) {
    const Tracks& found = *tracks.get_pointer<Tracks>();
    return to_columns(Tracks(found), fitted, !found.t0.empty());
  });
  py::class_<Layer>(module, "Layer")
      .def(py::init<bool, float, float, float, float, float, float, bool, float, float, float>());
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
                       const std::string& method, std::optional<float> max_t0) {
             return std::make_unique<Seeder>(
                 tracker, Seeder::Config{field, min_pt, displaced, max_d0, max_z0, beam_x, beam_y,
                                         beam_z, threads, choose_isa(simd), min_probability,
                                         method_called(method), max_t0.value_or(INFINITY)});
           }),
           arg("tracker"), py::kw_only(), arg("field"), arg("min_pt"), arg("displaced"),
           arg("max_d0"), arg("max_z0"), arg("beam_x"), arg("beam_y"), arg("beam_z"),
           arg("threads"), arg("simd"), arg("min_probability"), arg("method"), arg("max_t0"))
      .def("search", &search, arg("x"), arg("y"), arg("z"), arg("mass"))
      .def("evidence", &evidence)
      .def("scanned", &scanned)
      .def("layers_of", &layers_of)
      .def("refit", &refit)
      .def("residuals", &residuals);
}

const Submodule submodule("seeder", define);

}  // namespace
}  // namespace unhelix::bindings
