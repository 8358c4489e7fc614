# Installs tensorloupe::core: the static library, its public headers and a CMake package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tensorloupe)
cmake_path(GET TBB_DIR PARENT_PATH TENSORLOUPE_DEPENDENCY_PREFIX)
cmake_path(SET TENSORLOUPE_DEPENDENCY_PREFIX NORMALIZE "${TENSORLOUPE_DEPENDENCY_PREFIX}/../..")

install(TARGETS tensorloupe_core EXPORT tensorloupe FILE_SET HEADERS)
install(EXPORT tensorloupe NAMESPACE tensorloupe:: FILE tensorloupe-targets.cmake DESTINATION ${package_folder})
configure_package_config_file(cmake/tensorloupe-config.cmake.in tensorloupe-config.cmake
  INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(tensorloupe-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/tensorloupe-config.cmake ${PROJECT_BINARY_DIR}/tensorloupe-config-version.cmake
  DESTINATION ${package_folder})
