find_package(Freetype REQUIRED)
find_package(hwy REQUIRED)
find_package(libzip REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/compute/cuda/")
add_library(tensorloupe_core STATIC ${sources})
target_include_directories(tensorloupe_core PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tensorloupe_core
  PUBLIC Threads::Threads nlohmann_json::nlohmann_json
  PRIVATE Freetype::Freetype hwy::hwy libzip::zip PNG::PNG TBB::tbb)

if(TENSORLOUPE_CUDA)
  file(GLOB kernels CONFIGURE_DEPENDS compute/cuda/*.cu)
  target_sources(tensorloupe_core PRIVATE ${kernels} compute/cuda/runtime.cpp)
  target_link_libraries(tensorloupe_core PUBLIC CUDA::cudart_static)
else()
  target_sources(tensorloupe_core PRIVATE compute/cuda/absent.cpp)
endif()

find_font(TENSORLOUPE_LABEL_FONT Ubuntu-R.ttf)
find_font(TENSORLOUPE_STRONG_FONT Ubuntu-M.ttf)
find_font(TENSORLOUPE_NUMBER_FONT UbuntuMono-R.ttf)
find_font(TENSORLOUPE_FALLBACK_FONT DejaVuSans.ttf)
embed_files(tensorloupe_core
  label_font ${TENSORLOUPE_LABEL_FONT}
  strong_font ${TENSORLOUPE_STRONG_FONT}
  number_font ${TENSORLOUPE_NUMBER_FONT}
  fallback_font ${TENSORLOUPE_FALLBACK_FONT}
  colormaps ${PROJECT_SOURCE_DIR}/assets/colormaps.txt)
