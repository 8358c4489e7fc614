find_package(CLI11 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tensorloupe ${sources})
target_link_libraries(tensorloupe PRIVATE tensorloupe_ui tensorloupe_remote CLI11::CLI11)
compile_in_batches(tensorloupe 12)
target_compile_definitions(tensorloupe PRIVATE TENSORLOUPE_VERSION="${PROJECT_VERSION}")
embed_files(tensorloupe
  bash_completion ${PROJECT_SOURCE_DIR}/assets/completion/tensorloupe.bash
  zsh_completion ${PROJECT_SOURCE_DIR}/assets/completion/_tensorloupe
  fish_completion ${PROJECT_SOURCE_DIR}/assets/completion/tensorloupe.fish)
