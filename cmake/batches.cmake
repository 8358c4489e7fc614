# Parsing headers is most of a file's compile time, so the sources of a folder are compiled together, `size` at a time.
# Names in unnamed namespaces must therefore be unique within a folder.
function(compile_in_batches target size)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  # Highway includes the SIMD files again for each instruction set, and the Python package links only some of the plumbing.
  list(FILTER sources EXCLUDE REGEX "_embedded|app/main|/simd|cpu/lanes|core/base/|json/fields|formats/limits|compute/walk|cuda/runtime")
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE folder)
    cmake_path(GET folder PARENT_PATH folder)
    string(REPLACE "/" "_" folder ${folder})
    math(EXPR count_${folder} "0${count_${folder}} + 1")
    math(EXPR batch "(${count_${folder}} - 1) / ${size}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()
