#include "unhelix/radio.hpp"

#include <pybind11/stl.h>

#include "bindings.hpp"

namespace unhelix::bindings {
namespace {

using namespace radio;

/// Longer records are cut into pieces by the caller.
constexpr py::ssize_t kLongestRecord = 1 << 20;

Layer make_layer(const Array<float>& kernel, const Array<float>& bias, bool padded, bool rectified,
                 int pool, std::optional<Format> format) {
  if (kernel.ndim() != 3) throw py::value_error("a kernel must be (taps, inputs, outputs)");
  const auto biases = column(bias, "bias");
  return {static_cast<int>(kernel.shape(0)),
          static_cast<int>(kernel.shape(1)),
          static_cast<int>(kernel.shape(2)),
          {kernel.data(), kernel.data() + kernel.size()},
          {biases.begin(), biases.end()},
          padded,
          rectified,
          pool,
          format};
}

Notch make_notch(Layer filter, const Array<float>& end, const Array<float>& trace) {
  return {std::move(filter),
          {end.data(), end.data() + end.size()},
          {trace.data(), trace.data() + trace.size()}};
}

Network make_network(Format centred, Format trace, std::optional<Notch> notch,
                     std::vector<Layer> denoiser, std::vector<Layer> classifier,
                     std::vector<Layer> head, std::optional<Format> summary) {
  Network network{
      centred, trace,          std::move(notch), std::move(denoiser), std::move(classifier),
      summary, std::move(head)};
  network.check();
  return network;
}

py::array_t<float> run_network(const Network& network, const Array<float>& counts,
                               const Array<float>& gains, bool denoise) {
  if (counts.ndim() != 2 || counts.shape(1) > kLongestRecord) {
    throw py::value_error("counts must be (records, samples), with at most 2^20 samples");
  }
  const py::ssize_t count = counts.shape(0);
  const int length = static_cast<int>(counts.shape(1)), scores = network.scores(length);
  py::array_t<float> results({count, py::ssize_t{denoise ? length : scores}});
  const Batch batch{length,
                    {counts.data(), static_cast<std::size_t>(counts.size())},
                    column(gains, "gains", count),
                    denoise,
                    writable(results)};
  const Isa isa = choose_isa();
  without_gil([&] { dispatch(isa, [&](auto tag) { run<tag()>(network, batch); }); });
  return results;
}

const Submodule submodule("radio", [](py::module_& module) {
  module.attr("SUM_SCALE") = kSumScale;
  py::class_<Format>(module, "Format").def(py::init<float, float, float>());
  py::class_<Layer>(module, "Layer").def(py::init(&make_layer));
  py::class_<Notch>(module, "Notch").def(py::init(&make_notch));
  py::class_<Network>(module, "Network").def(py::init(&make_network)).def("run", &run_network);
});

}  // namespace
}  // namespace unhelix::bindings
