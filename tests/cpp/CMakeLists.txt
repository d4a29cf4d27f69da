# A program of an experiment's, which uses the installed kernels. scripts/check-installs builds it.
cmake_minimum_required(VERSION 3.20)
project(one_track LANGUAGES CXX)
find_package(unhelix REQUIRED)
add_executable(one_track one_track.cpp)
target_link_libraries(one_track PRIVATE unhelix::kernels)
