find_package(GTest REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.cpp)
if(TENSORLOUPE_CUDA)
  file(GLOB_RECURSE kernels CONFIGURE_DEPENDS core/*.cu)
endif()
add_executable(core_tests ${sources} ${kernels})
target_link_libraries(core_tests PRIVATE tensorloupe_viewer GTest::gtest_main)
compile_in_batches(core_tests 24)
gtest_discover_tests(core_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

# Without libFuzzer it is only compiled, so that it keeps up with the readers.
if(TENSORLOUPE_FUZZ)
  add_executable(fuzz_readers fuzz/fuzz_readers.cpp)
  target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzz_readers OBJECT fuzz/fuzz_readers.cpp)
endif()
target_link_libraries(fuzz_readers PRIVATE tensorloupe_viewer)

# The program as a whole, against NumPy and the formats' own libraries. One ctest entry per folder and back end, so
# that an entry for an absent GPU is reported as skipped.
# Further arguments go to pytest.
function(add_pytest name folder marks)
  add_test(NAME ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND Python3::Interpreter -m pytest -q -p no:cacheprovider tests/${folder} -m ${marks} --program $<TARGET_FILE:tensorloupe> ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200)
endfunction()
add_pytest(app.cpu app "not gpu" -n auto)
add_pytest(app.cuda app gpu)
add_pytest(window.cpu ui "not gpu" -n auto)
add_pytest(window.cuda ui gpu)
add_pytest(package.cpu package "not gpu")
add_pytest(package.cuda package gpu)
add_pytest(python.cpu python "not gpu" -n auto)
add_pytest(python.cuda python gpu)
add_pytest(shipping shipping "not gpu")
set_tests_properties(shipping PROPERTIES TIMEOUT 3600) # It builds the app again.
add_pytest(scripts scripts "not gpu")
