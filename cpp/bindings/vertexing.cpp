#include "unhelix/vertexing.hpp"

#include <pybind11/stl.h>

#include "bindings.hpp"

namespace unhelix::bindings {
namespace {

using namespace py::literals;

/// One event's tracks. It keeps the arrays that it views.
struct Tracks {
  /// `parameters` has the rows pt, eta, phi, d0, z0 and charge, end to end. `times` has t0 and
  /// sigma_t0 likewise, or is empty.
  Tracks(Array<float> parameters, Array<float> covariance, Array<float> times, bool bent)
      : arrays{parameters, covariance, times}, n(parameters.size() / 6) {
    const auto all = column(parameters, "parameters", 6 * n);
    const auto row = [&](int i) { return all.subspan(i * n, n); };
    const auto timed = column(times, "times", times.size() ? 2 * n : 0);
    view = {row(0),
            row(1),
            row(2),
            row(3),
            row(4),
            row(5),
            column(covariance, "covariance", 25 * n),
            timed.first(timed.size() / 2),
            timed.last(timed.size() / 2),
            bent};
  }

  std::array<Array<float>, 3> arrays;
  py::ssize_t n;
  FittedTracks view;
};

py::dict to_columns(Vertices& v) {
  return py::dict(
      "offsets"_a = to_numpy(std::move(v.offsets)), "tracks"_a = to_numpy(std::move(v.tracks)),
      "position"_a = to_numpy(std::move(v.position)),
      "covariance"_a = to_numpy(std::move(v.covariance)), "chi2"_a = to_numpy(std::move(v.chi2)));
}

py::dict decay_columns(Decays&& d) {
  return py::dict("momenta"_a = to_numpy(std::move(d.momenta)),
                  "momentum_covariance"_a = to_numpy(std::move(d.momentum_covariance)),
                  "momentum_per_vertex"_a = to_numpy(std::move(d.momentum_per_vertex)),
                  "impact"_a = to_numpy(std::move(d.impact)),
                  "impact_variance"_a = to_numpy(std::move(d.impact_variance)), **to_columns(d));
}

py::dict collisions(const Tracks& tracks, const std::optional<Beam>& beam,
                    const std::string& simd) {
  Collisions c = without_gil([&] { return find_collisions(tracks.view, choose_isa(simd), beam); });
  auto halves = without_gil([&] { return find_cosmic_rays(tracks.view, c.beam); });
  return py::dict("weights"_a = to_numpy(std::move(c.weights)),
                  "sum_pt2"_a = to_numpy(std::move(c.sum_pt2)), "t"_a = to_numpy(std::move(c.time)),
                  "sigma_t"_a = to_numpy(std::move(c.sigma_time)), "beam"_a = c.beam,
                  "collision"_a = to_numpy(std::move(c.collision)),
                  "impact"_a = to_numpy(std::move(c.impact)),
                  "other_half"_a = to_numpy(std::move(halves)), **to_columns(c));
}

std::optional<Beam> beam_of(const std::vector<Tracks>& events, const std::string& simd) {
  std::vector<FittedTracks> views;
  for (const Tracks& tracks : events) views.push_back(tracks.view);
  return without_gil([&] { return measure_beam(views, choose_isa(simd)); });
}

py::dict fit(const Tracks& tracks, const Magnet& magnet, const Array<std::int32_t>& offsets,
             const Array<std::int32_t>& members, const Array<double>& starts,
             const Array<float>& blurs) {
  const auto ends = column(offsets, "offsets"), rows = column(members, "members");
  const auto from = column(starts, "starts");
  const auto widths = column(blurs, "blurs");
  return decay_columns(
      without_gil([&] { return fit_decays(tracks.view, magnet, ends, rows, from, widths); }));
}

py::dict pairs(const Tracks& tracks, const Magnet& magnet, const Array<float>& inner,
               const Array<float>& outer, const Array<float>& worth,
               const Array<float>& pointing_worth, const Array<std::uint8_t>& same_sign,
               const PairLimits& limits, const std::string& simd) {
  const Pairing pairing{column(inner, "inner", tracks.n), column(outer, "outer", tracks.n),
                        column(worth, "worth", tracks.n),
                        column(pointing_worth, "pointing_worth", tracks.n),
                        column(same_sign, "same_sign", tracks.n)};
  return decay_columns(without_gil(
      [&] { return find_pairs(tracks.view, magnet, pairing, limits, choose_isa(simd)); }));
}

py::dict passes(const Tracks& tracks, const Magnet& magnet, const Array<float>& outer,
                const Array<double>& position, const Array<double>& covariance, float max_chi2,
                const std::string& simd) {
  const auto radii = column(outer, "outer", tracks.n);
  const Places places{column(position, "position"),
                      column(covariance, "covariance", 3 * position.size())};
  Passes p = without_gil(
      [&] { return find_passes(tracks.view, magnet, radii, places, max_chi2, choose_isa(simd)); });
  return py::dict("vertex"_a = to_numpy(std::move(p.vertex)),
                  "track"_a = to_numpy(std::move(p.track)), "chi2"_a = to_numpy(std::move(p.chi2)),
                  "area"_a = to_numpy(std::move(p.area)), "phi"_a = to_numpy(std::move(p.phi)));
}

py::dict grow(const Tracks& tracks, const Magnet& magnet, const Array<std::int32_t>& pairs,
              const Array<double>& position, const Array<std::int32_t>& offsets,
              const Array<std::int32_t>& offered, const Array<float>& evidence,
              const Array<float>& needed, float max_added_chi2) {
  const Seeds seeds{column(pairs, "pairs"),       column(position, "position"),
                    column(offsets, "offsets"),   column(offered, "offered"),
                    column(evidence, "evidence"), column(needed, "needed")};
  GrownDecays grown =
      without_gil([&] { return grow_decays(tracks.view, magnet, seeds, max_added_chi2); });
  const auto rows = to_numpy(std::move(grown.seeds));
  const auto sums = to_numpy(std::move(grown.evidence));
  return py::dict("seeds"_a = rows, "evidence"_a = sums, **decay_columns(std::move(grown)));
}

void define(py::module_& module) {
  py::class_<Tracks>(module, "Tracks")
      .def(py::init<Array<float>, Array<float>, Array<float>, bool>());
  py::class_<Magnet>(module, "Magnet").def(py::init<float, FieldMap, float, float>());
  py::class_<PairLimits>(module, "PairLimits")
      .def(py::init<float, float, float, float, float, float, float>());
  py::class_<Beam>(module, "Beam")
      .def(py::init<double, double, double>())
      .def_readonly("x", &Beam::x)
      .def_readonly("y", &Beam::y)
      .def_readonly("width", &Beam::width);
  module.def("collisions", &collisions);
  module.def("measure_beam", &beam_of);
  module.def("fit", &fit);
  module.def("pairs", &pairs);
  module.def("passes", &passes);
  module.def("grow", &grow);
}

const Submodule submodule("vertexing", define);

}  // namespace
}  // namespace unhelix::bindings
