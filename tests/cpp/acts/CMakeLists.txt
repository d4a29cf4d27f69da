# The adapter for ACTS Core, and its example. scripts/check-acts-core builds and runs both.
cmake_minimum_required(VERSION 3.20)
project(acts_adapter LANGUAGES CXX)

find_package(Acts REQUIRED COMPONENTS Core)
add_compile_options(-Wall -Wextra -Wshadow -Werror)
add_subdirectory(../../../cpp/examples/acts_core example)
add_executable(adapter adapter.cpp)
target_link_libraries(adapter PRIVATE toy_experiment)
set_source_files_properties(../../../cpp/examples/acts_core/toy_experiment.cpp
  TARGET_DIRECTORY toy_experiment PROPERTIES COMPILE_OPTIONS -O1)
