cmake_minimum_required(VERSION 3.25)
project(tensorloupe VERSION 0.1.0 LANGUAGES C CXX)

option(TENSORLOUPE_CUDA "Build the CUDA back end" ON)
option(TENSORLOUPE_TESTS "Build the tests and benchmarks" ON)
option(TENSORLOUPE_WERROR "Treat compiler warnings as errors" $ENV{CI})

include(cmake/compilers.cmake)
include(cmake/embed.cmake)

add_subdirectory(core)
add_subdirectory(ui)
add_subdirectory(app)
include(cmake/install.cmake)
if(TENSORLOUPE_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
