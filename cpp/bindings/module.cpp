#include <pybind11/stl.h>

#include "bindings.hpp"
#include "unhelix/isa.hpp"

PYBIND11_MODULE(_core, core) {
  core.doc() = "The C++ kernels of unhelix. Private: use the packages around it.";
  core.def("supported_isas", &unhelix::supported_isas);
  for (const auto* submodule : unhelix::bindings::Submodule::all()) {
    auto module = core.def_submodule(submodule->name);
    submodule->define(module);
  }
}
