cmake_minimum_required(VERSION 3.20)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(unhelix VERSION ${version} LANGUAGES CXX)

option(UNHELIX_PYTHON "Build the Python module" OFF)
option(UNHELIX_TESTS "Build the unit tests, which need doctest" OFF)
option(UNHELIX_WERROR "Treat compiler warnings as errors" OFF)
option(UNHELIX_WIDE "On x86-64, also build the kernels for AVX2 and AVX-512" ON)
set(UNHELIX_ACTS_SOURCE "" CACHE PATH "ACTS's source tree, to build the native sequencer stage")
set(UNHELIX_SANITIZE "" CACHE STRING "address (with UBSan) or thread")
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
# Without fused multiply-add, every vector width rounds alike and so finds the same tracks.
# ACTS traps floating-point exceptions, so the compiler must not speculate operations that raise one.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno -ftrapping-math)
if(UNHELIX_WERROR)
  add_compile_options(-Werror)
endif()
if(UNHELIX_SANITIZE STREQUAL "thread")
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
elseif(UNHELIX_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)

file(GLOB plain_sources CONFIGURE_DEPENDS cpp/src/*/*.cpp cpp/src/tracking/*/*.cpp)
file(GLOB vectorised_sources CONFIGURE_DEPENDS
  cpp/src/*/vectorised/*.cpp cpp/src/tracking/*/vectorised/*.cpp)
add_library(kernels STATIC ${plain_sources})
add_library(unhelix::kernels ALIAS kernels)
set_target_properties(kernels PROPERTIES OUTPUT_NAME unhelix)
target_compile_features(kernels PUBLIC cxx_std_20)
target_include_directories(kernels PRIVATE cpp/src)
target_link_libraries(kernels PUBLIC Threads::Threads)
target_include_directories(kernels PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

include(cmake/embed_network.cmake)
embed_network(${PROJECT_SOURCE_DIR}/cpp/src/tracking/resolution/probability.json
  ${PROJECT_BINARY_DIR}/generated/probability.inc)

# Each vectorised source is compiled once per instruction set.
function(add_instruction_set name)
  add_library(kernels_${name} OBJECT ${vectorised_sources})
  target_include_directories(kernels_${name} PRIVATE cpp/include cpp/src ${PROJECT_BINARY_DIR}/generated)
  target_compile_definitions(kernels_${name} PRIVATE UNHELIX_ISA=${name})
  target_compile_options(kernels_${name} PRIVATE ${ARGN})
endfunction()

# A wide set's objects are joined into one, whose only visible symbols are the kernels that take an
# `Isa` as template argument. So no other code can be linked to its copy of an inline function.
function(add_wide_instruction_set name)
  add_instruction_set(${name} ${ARGN} $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)
  set(sealed ${CMAKE_CURRENT_BINARY_DIR}/kernels_${name}.o)
  add_custom_command(OUTPUT ${sealed}
    COMMAND ${CMAKE_LINKER} -r $<TARGET_OBJECTS:kernels_${name}> -o ${sealed}
    COMMAND ${CMAKE_OBJCOPY} --remove-section=.group --wildcard
            "--keep-global-symbol=_ZN7unhelix*3IsaE[12]E*" ${sealed}
    DEPENDS kernels_${name} $<TARGET_OBJECTS:kernels_${name}> COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(kernels PRIVATE ${sealed})
endfunction()

add_instruction_set(baseline)
target_sources(kernels PRIVATE $<TARGET_OBJECTS:kernels_baseline>)
if(UNHELIX_WIDE AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT APPLE)
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
  add_wide_instruction_set(avx2 ${avx2_flags})
  add_wide_instruction_set(avx512 ${avx512_flags})
  target_compile_definitions(kernels PUBLIC $<BUILD_INTERFACE:UNHELIX_WIDE>)
endif()

if(UNHELIX_SANITIZE STREQUAL "thread")
  add_executable(threads tests/cpp/threads.cpp)
  target_link_libraries(threads PRIVATE kernels)
endif()

if(UNHELIX_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp/unit)
endif()

install(TARGETS kernels EXPORT unhelix COMPONENT cpp)
install(DIRECTORY cpp/include/unhelix TYPE INCLUDE COMPONENT cpp)
install(EXPORT unhelix NAMESPACE unhelix:: FILE unhelixTargets.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/unhelix COMPONENT cpp)
install(FILES cpp/unhelixConfig.cmake cpp/unhelixActs.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/unhelix COMPONENT cpp)

include(cpp/unhelixActs.cmake)

if(UNHELIX_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  # NO_EXTRAS: link-time optimisation would mix code of different instruction sets.
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE kernels)
  target_include_directories(_core PRIVATE cpp/src)
  install(TARGETS _core DESTINATION unhelix COMPONENT python)
  if(UNHELIX_ACTS_SOURCE)
    add_subdirectory(cpp/acts)
  endif()
endif()
