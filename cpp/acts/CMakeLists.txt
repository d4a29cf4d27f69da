# unhelix._native: the finder as a C++ algorithm of ACTS's sequencer.
set(UNHELIX_ACTS_LIBRARIES "" CACHE PATH "The folder that holds libActsExamplesFramework")
find_library(acts_framework ActsExamplesFramework HINTS ${UNHELIX_ACTS_LIBRARIES} REQUIRED)
find_library(acts_core ActsCore HINTS ${UNHELIX_ACTS_LIBRARIES} NO_DEFAULT_PATH REQUIRED)
find_package(Boost CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
file(STRINGS ${UNHELIX_ACTS_SOURCE}/version_number acts_version)

pybind11_add_module(_native NO_EXTRAS native.cpp)
target_compile_definitions(_native PRIVATE UNHELIX_ACTS_VERSION="${acts_version}")
target_include_directories(_native SYSTEM PRIVATE ${UNHELIX_ACTS_SOURCE}/Core/include
  ${UNHELIX_ACTS_SOURCE}/Examples/Framework/include
  ${UNHELIX_ACTS_SOURCE}/Plugins/FpeMonitoring/include)
target_link_libraries(_native PRIVATE
  unhelix::kernels Boost::headers Eigen3::Eigen ${acts_framework} ${acts_core})
set_target_properties(_native PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _native DESTINATION unhelix COMPONENT python)
