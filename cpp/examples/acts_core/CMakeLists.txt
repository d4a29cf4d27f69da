cmake_minimum_required(VERSION 3.20)
project(find_tracks LANGUAGES CXX)

find_package(Acts REQUIRED COMPONENTS Core)
find_package(unhelix REQUIRED)

add_library(toy_experiment toy_experiment.cpp)
target_include_directories(toy_experiment PUBLIC .)
target_link_libraries(toy_experiment PUBLIC unhelix::acts)

add_executable(find_tracks find_tracks.cpp)
target_link_libraries(find_tracks PRIVATE toy_experiment unhelix::acts)
