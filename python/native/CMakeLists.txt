# Loaded into interpreters that have their own C++ runtime and CUDA, so it brings both along and hides them.
add_library(tensorloupe_python MODULE link.cpp capsules.cpp printable.cpp)
target_link_libraries(tensorloupe_python PRIVATE tensorloupe_core)
target_link_options(tensorloupe_python PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--as-needed,--gc-sections,--no-undefined,-z,nodelete,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(tensorloupe_python PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tensorloupe SKIP_BUILD_RPATH ON)
