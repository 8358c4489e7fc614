add_executable(frame_bench frame_bench.cpp)
target_link_libraries(frame_bench PRIVATE tensorloupe_ui)

add_executable(op_bench op_bench.cpp file_rows.cpp formula_rows.cpp kernel_rows.cpp)
target_link_libraries(op_bench PRIVATE tensorloupe_viewer)
