# Unit tests of the kernels. The project's option UNHELIX_TESTS adds them, and ctest runs them.
find_package(doctest REQUIRED)
include(CheckCXXSourceRuns)

add_library(test_main OBJECT main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest)
target_compile_options(test_main PRIVATE -O0 -fno-sanitize=all)

# A program of tests for one instruction set. The remaining arguments are its sources.
function(add_unit_tests name isa)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_main)
  target_include_directories(${name} PRIVATE
    ${PROJECT_SOURCE_DIR}/cpp/include ${PROJECT_SOURCE_DIR}/cpp/src)
  target_compile_definitions(${name} PRIVATE UNHELIX_ISA=${isa} DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
  target_compile_options(${name} PRIVATE ${${isa}_flags})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# Compiling takes far longer than running, so these are one unit, and are not optimised.
add_unit_tests(test_tracking baseline field.cpp intersections.cpp jacobians.cpp kalman.cpp
  density.cpp plan.cpp branches.cpp)
set_target_properties(test_tracking PROPERTIES UNITY_BUILD ON)
target_compile_options(test_tracking PRIVATE -O0)
target_link_libraries(test_tracking PRIVATE kernels)

set(widths baseline)
if(TARGET kernels_avx2)
  check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx2\"); }" runs_avx2)
  check_cxx_source_runs("int main() { return !__builtin_cpu_supports(\"avx512vl\"); }" runs_avx512)
  list(APPEND widths avx2 avx512)
endif()
foreach(isa ${widths})
  if(isa STREQUAL "baseline" OR runs_${isa})
    add_unit_tests(test_vectors_${isa} ${isa} vectors.cpp)
    target_compile_options(test_vectors_${isa} PRIVATE -O1)
  else()
    message(STATUS "This CPU lacks ${isa}, so those vectors are not tested")
  endif()
endforeach()

# scripts/check-aarch64 compares what this prints on two architectures.
add_executable(whole_event EXCLUDE_FROM_ALL whole_event.cpp)
target_link_libraries(whole_event PRIVATE kernels)
