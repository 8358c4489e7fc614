find_package(CURL REQUIRED)
find_package(dlpack REQUIRED)
find_package(Fontconfig REQUIRED)
find_package(Freetype REQUIRED)
find_package(hwy REQUIRED)
find_package(libzip REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(TBB REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
# Not by ggml's CMake package, which needs every one of its back ends.
find_library(GGML_BASE_LIBRARY ggml-base REQUIRED)
find_path(GGML_INCLUDE_DIR ggml.h REQUIRED)
find_library(HDF5_LIBRARY hdf5 REQUIRED)
find_path(HDF5_INCLUDE_DIR hdf5.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)

# tensorloupe::core is what other programs link. Only include/ is installed; the rest is ours to change.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS base/*.cpp compute/*.cpp formats/*.cpp library/*.cpp link/*.cpp store/*.cpp tensor/*.cpp)
file(GLOB_RECURSE public_headers CONFIGURE_DEPENDS include/*.h)
list(FILTER sources EXCLUDE REGEX "/compute/cuda/|/gpu_sharing_")
add_library(tensorloupe_core STATIC ${sources})
add_library(tensorloupe::core ALIAS tensorloupe_core)
set_target_properties(tensorloupe_core PROPERTIES EXPORT_NAME core POSITION_INDEPENDENT_CODE ON)
target_sources(tensorloupe_core PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${public_headers})
target_include_directories(tensorloupe_core PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_include_directories(tensorloupe_core SYSTEM PRIVATE ${GGML_INCLUDE_DIR} ${HDF5_INCLUDE_DIR} ${UTF8PROC_INCLUDE_DIR})
target_compile_features(tensorloupe_core PUBLIC cxx_std_20 INTERFACE $<$<BOOL:${TENSORLOUPE_CUDA}>:cuda_std_20>)
target_compile_options(tensorloupe_core PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>)
# Lets the compiler turn choices between floating-point values into vector code. No result changes.
set_source_files_properties(compute/cpu/simd_writes.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
set_source_files_properties(compute/cpu/lanes.cpp PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
# By their paths: libzip's CMake package needs its command-line tools, and zlib has none.
get_target_property(zip_library libzip::zip LOCATION)
target_link_libraries(tensorloupe_core
  PUBLIC Threads::Threads dlpack::dlpack nlohmann_json::nlohmann_json
  PRIVATE hwy::hwy TBB::tbb ${GGML_BASE_LIBRARY} ${HDF5_LIBRARY} ${UTF8PROC_LIBRARY} $<BUILD_INTERFACE:libzip::zip> $<BUILD_INTERFACE:ZLIB::ZLIB>
  INTERFACE $<INSTALL_INTERFACE:${zip_library}> $<INSTALL_INTERFACE:${ZLIB_LIBRARIES}>)

if(TENSORLOUPE_CUDA)
  file(GLOB kernels CONFIGURE_DEPENDS compute/cuda/*.cu)
  target_sources(tensorloupe_core PRIVATE ${kernels} compute/cuda/allocation.cpp compute/cuda/pinned.cpp compute/cuda/runtime.cpp
    link/gpu_sharing_cuda.cpp link/recording_cuda.cu)
  target_link_libraries(tensorloupe_core PUBLIC CUDA::cudart_static)
else()
  target_sources(tensorloupe_core PRIVATE compute/cuda/absent.cpp link/gpu_sharing_absent.cpp)
endif()

compile_in_batches(tensorloupe_core 24)

# Analyses, pictures, lessons and documents, which only the app needs.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS analysis/*.cpp derive/*.cpp diagram/*.cpp document/*.cpp inspect/*.cpp
  learn/*.cpp live/*.cpp memory/*.cpp picture/*.cpp runs/*.cpp tasks/*.cpp viewing/*.cpp)
add_library(tensorloupe_viewer STATIC ${sources})
target_link_libraries(tensorloupe_viewer PUBLIC tensorloupe_core
  PRIVATE Fontconfig::Fontconfig Freetype::Freetype PNG::PNG)
compile_in_batches(tensorloupe_viewer 24)

# Apart, since only the app fetches.
file(GLOB sources CONFIGURE_DEPENDS remote/*.cpp)
add_library(tensorloupe_remote STATIC ${sources})
target_link_libraries(tensorloupe_remote PUBLIC tensorloupe_core PRIVATE CURL::libcurl)
compile_in_batches(tensorloupe_remote 24)

find_font(TENSORLOUPE_LABEL_FONT Ubuntu-R.ttf)
find_font(TENSORLOUPE_STRONG_FONT Ubuntu-M.ttf)
find_font(TENSORLOUPE_NUMBER_FONT UbuntuMono-R.ttf)
find_font(TENSORLOUPE_FALLBACK_FONT DejaVuSans.ttf)
gather_lessons(${CMAKE_CURRENT_BINARY_DIR}/lessons.json)
embed_files(tensorloupe_viewer
  lessons ${CMAKE_CURRENT_BINARY_DIR}/lessons.json
  label_font ${TENSORLOUPE_LABEL_FONT}
  strong_font ${TENSORLOUPE_STRONG_FONT}
  number_font ${TENSORLOUPE_NUMBER_FONT}
  fallback_font ${TENSORLOUPE_FALLBACK_FONT}
  colormaps ${PROJECT_SOURCE_DIR}/assets/colormaps.txt)
