# Builds against the installed package; see docs/library.md.
cmake_minimum_required(VERSION 3.25)
project(ripple LANGUAGES CXX CUDA)

find_package(tensorloupe 0.1 REQUIRED)

add_executable(ripple ripple.cu)
target_link_libraries(ripple PRIVATE tensorloupe::core)
