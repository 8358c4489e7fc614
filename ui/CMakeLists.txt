find_package(glad REQUIRED)
find_package(glfw3 REQUIRED)
find_package(imgui REQUIRED)
find_package(implot REQUIRED)
find_package(PNG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(TENSORLOUPE_CUDA)
  list(FILTER sources EXCLUDE REGEX "interop_absent")
else()
  list(FILTER sources EXCLUDE REGEX "interop_cuda")
endif()
add_library(tensorloupe_ui STATIC ${sources})
compile_in_batches(tensorloupe_ui 8)
target_compile_definitions(tensorloupe_ui PUBLIC IMGUI_DEFINE_MATH_OPERATORS GLFW_INCLUDE_NONE)
target_link_libraries(tensorloupe_ui PUBLIC tensorloupe_viewer imgui::imgui PRIVATE glad::glad glfw implot::implot PNG::PNG)

embed_files(tensorloupe_ui
  icon ${PROJECT_SOURCE_DIR}/assets/icon.png
  heatmap_vertex_shader ${PROJECT_SOURCE_DIR}/shaders/heatmap.vert
  heatmap_fragment_shader ${PROJECT_SOURCE_DIR}/shaders/heatmap.frag)
