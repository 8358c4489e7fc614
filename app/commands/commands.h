#pragma once

#include "app/arguments.h"

// One file each. A failure throws.
namespace tensorloupe::app {

void run_window(const Arguments& arguments);
void run_doctor(const Arguments& arguments);
void run_list(const Arguments& arguments);
void run_stats(const Arguments& arguments);
void run_show(const Arguments& arguments);
void run_render(const Arguments& arguments);
void run_convert(const Arguments& arguments);
void run_new(const Arguments& arguments);
void run_init(const Arguments& arguments);

// For the window to fall back on.
void print_listing(const TensorFile& file);
void print_heatmaps(const TensorFile& file, const Arguments& arguments);

}  // namespace tensorloupe::app
