# find_package(spur) gives spur::tracer and spur::spur, and each with -static after it.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/spur-targets.cmake)
