cmake_minimum_required(VERSION 3.25)
project(shower LANGUAGES CXX)

find_package(tensorloupe REQUIRED)
add_executable(shower shower.cpp)
target_link_libraries(shower PRIVATE tensorloupe::core)
