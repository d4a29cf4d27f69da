#include "unhelix/survey.hpp"

#include <pybind11/stl.h>

#include "bindings.hpp"
#include "unhelix/measurement.hpp"

namespace unhelix::bindings {
namespace {

using namespace py::literals;
using namespace survey;
using Table = Array<double>;

constexpr std::array kTechnologies{"pixel", "strip", "stereo"};

/// What `make` gives for each row of a table that has this many columns.
auto from_rows(const Table& table, py::ssize_t width, auto make) {
  if (table.ndim() != 2 || table.shape(1) != width) {
    throw py::value_error("expected a table of " + std::to_string(width) + " columns");
  }
  std::vector<decltype(make(table.data()))> rows;
  for (py::ssize_t row = 0; row < table.shape(0); ++row) rows.push_back(make(table.data(row)));
  return rows;
}

Vector vector_at(const double* n) { return {n[0], n[1], n[2]}; }

/// A row is the centre, u, v, half_u and half_v.
std::vector<Module> modules_of(const Table& table) {
  return from_rows(table, 11, [](const double* n) {
    return Module{0, 0, vector_at(n), vector_at(n + 3), vector_at(n + 6), n[9], n[10]};
  });
}

/// The keywords of `unhelix.detectors.Layer`.
py::dict keywords(const Readout& readout) {
  py::dict stated("technology"_a = kTechnologies[static_cast<int>(readout.technology)]);
  for (const auto& [name, value] : {std::pair{"sigma_u", readout.sigma_u},
                                    {"sigma_v", readout.sigma_v},
                                    {"stereo_shift", readout.stereo_shift},
                                    {"stereo_angle", readout.stereo_angle}}) {
    if (value != 0) stated[name] = value;
  }
  return stated;
}

/// The arguments of `unhelix.detectors.Material`, or None.
py::object arguments(const std::optional<Material>& m) {
  if (!m) return py::none();
  return py::make_tuple(m->disc ? "disc" : "cylinder", m->position, py::tuple(py::cast(m->edges)),
                        py::tuple(py::cast(m->x0)), m->grams_per_x0);
}

std::vector<ModuleLayer> group(const Array<int>& volume, const Array<int>& layer,
                               const Table& rectangles, const Table& pitch) {
  auto modules = modules_of(rectangles);
  const auto count = std::ssize(modules);
  const auto volumes = column(volume, "volume", count), layers = column(layer, "layer", count);
  const auto cells = column(pitch, "pitch", 2 * count);
  for (std::size_t i = 0; i < modules.size(); ++i) {
    modules[i].volume = volumes[i], modules[i].layer = layers[i];
    modules[i].pitch_u = cells[2 * i], modules[i].pitch_v = cells[2 * i + 1];
  }
  return group_modules(modules);
}

py::array_t<float> place_all(const Table& rectangles, const Table& points) {
  const auto modules = modules_of(rectangles);
  const auto locals = from_rows(
      points, 5, [](const double* n) { return LocalPoint{n[0], n[1], n[2], n[3], n[4]}; });
  if (locals.size() != modules.size()) throw py::value_error("each point needs its module");
  std::vector<float> hits;
  for (std::size_t i = 0; i < locals.size(); ++i) {
    const Hit hit = place(modules[i], locals[i]);
    hits.insert(hits.end(), {hit.x, hit.y, hit.z, hit.sigma_u, hit.sigma_v, hit.angle});
  }
  return to_numpy(std::move(hits));
}

py::tuple sample(const py::function& field, double r_max, double z_max) {
  const auto at = [&](const std::vector<Vector>& points) {
    const Table places({std::ssize(points), py::ssize_t{3}}, points[0].data());
    return from_rows(field(places).cast<Table>(), 3, vector_at);
  };
  const Field f = sample_field(at, r_max, z_max);
  return py::make_tuple(f.centre, f.r, f.z, f.bz, f.br, f.warning);
}

void define(py::module_& module) {
  py::dict resolutions;
  for (std::size_t i = 0; i < kTechnologies.size(); ++i) {
    resolutions[kTechnologies[i]] = py::tuple(py::cast(typical_resolution(Technology(i))));
  }
  module.attr("TYPICAL_RESOLUTION") = resolutions;
  module.attr("FIELD_STEPS") = py::make_tuple(kFieldSteps[0], kFieldSteps[1]);
  py::class_<ModuleLayer>(module, "ModuleLayer")
      .def_readonly("disc", &ModuleLayer::disc)
      .def_readonly("first", &ModuleLayer::first)
      .def("box",
           [](const ModuleLayer& l) { return std::array{l.r_min, l.r_max, l.z_min, l.z_max}; })
      .def("readout", [](const ModuleLayer& layer) { return keywords(layer.readout); })
      .def("material", [](const ModuleLayer& layer, double x0, double grams) {
        return arguments(module_material(layer, {x0, grams}));
      });
  module.def("group_modules", &group);
  module.def("guessed_readout",
             [](bool is_pixel, double r) { return keywords(guessed_readout(is_pixel, r)); });
  module.def("module_around", [](const Table& outline) {
    const Module m = module_around(from_rows(outline, 3, vector_at));
    return py::make_tuple(m.centre, m.u, m.v, std::array{m.half_u, m.half_v});
  });
  module.def("average_material", [](bool disc, double position, std::vector<double> edges,
                                    const Table& slabs, bool along_first) {
    auto each = from_rows(slabs, 2, [](const double* n) { return Slab{n[0], n[1]}; });
    return arguments(average_material({disc, position, edges, each, along_first}));
  });
  module.def("place", &place_all);
  module.def("sample_field", &sample);
  module.def("check_reach", &check_reach);
}

const Submodule submodule("survey", define);

}  // namespace
}  // namespace unhelix::bindings
