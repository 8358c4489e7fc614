find_path(BOOST_INCLUDE_DIR boost/beast.hpp REQUIRED)
find_package(glad REQUIRED)
find_package(glfw3 REQUIRED)
find_package(imgui REQUIRED)
find_package(implot REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
if(TENSORLOUPE_CUDA)
  list(FILTER sources EXCLUDE REGEX "interop_absent")
else()
  list(FILTER sources EXCLUDE REGEX "interop_cuda")
endif()
add_library(tensorloupe_ui STATIC ${sources})
compile_in_batches(tensorloupe_ui 8)
set_source_files_properties(web/server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O1)
target_compile_definitions(tensorloupe_ui PUBLIC IMGUI_DEFINE_MATH_OPERATORS GLFW_INCLUDE_NONE)
target_link_libraries(tensorloupe_ui PUBLIC tensorloupe_viewer imgui::imgui PRIVATE glad::glad glfw implot::implot PNG::PNG ZLIB::ZLIB)
target_include_directories(tensorloupe_ui SYSTEM PRIVATE ${BOOST_INCLUDE_DIR})

embed_files(tensorloupe_ui
  icon ${PROJECT_SOURCE_DIR}/assets/icon.png
  page_markup ${PROJECT_SOURCE_DIR}/assets/web/page.html
  painter_script ${PROJECT_SOURCE_DIR}/assets/web/painter.js
  gestures_script ${PROJECT_SOURCE_DIR}/assets/web/gestures.js
  input_script ${PROJECT_SOURCE_DIR}/assets/web/input.js
  link_script ${PROJECT_SOURCE_DIR}/assets/web/link.js
  heatmap_vertex_shader ${PROJECT_SOURCE_DIR}/shaders/heatmap.vert
  heatmap_fragment_shader ${PROJECT_SOURCE_DIR}/shaders/heatmap.frag)
