# A shared library in plain C++, which also compiles each installed header by itself.
cmake_minimum_required(VERSION 3.25)
project(bridge LANGUAGES CXX)

find_package(tensorloupe REQUIRED)

get_target_property(headers tensorloupe::core HEADER_SET)
add_library(bridge SHARED bridge.cpp)
foreach(header IN LISTS headers)
  cmake_path(GET header STEM name)
  file(CONFIGURE OUTPUT only_${name}.cpp CONTENT "#include \"${header}\"\n")
  target_sources(bridge PRIVATE ${PROJECT_BINARY_DIR}/only_${name}.cpp)
endforeach()
target_link_libraries(bridge PRIVATE tensorloupe::core)
target_link_options(bridge PRIVATE LINKER:--no-undefined)
