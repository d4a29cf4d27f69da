include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/unhelixTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/unhelixActs.cmake)
