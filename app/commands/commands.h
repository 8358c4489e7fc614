#pragma once

#include "app/arguments.h"

// One file each. A failure throws.
namespace tensorloupe::app {

// The exit code of a job that was done.
enum class Outcome : uint8_t { fine, found };

void run_window(const Arguments& arguments);
void run_doctor(const Arguments& arguments);
void run_list(const Arguments& arguments);
void run_stats(const Arguments& arguments);
void run_show(const Arguments& arguments);
void run_render(const Arguments& arguments);
void run_convert(const Arguments& arguments);
void run_new(const Arguments& arguments);
void run_init(const Arguments& arguments);
Outcome run_check(const Arguments& arguments);
Outcome run_diff(const Arguments& arguments);
void run_quant(const Arguments& arguments);
void run_repair(const Arguments& arguments);
void run_timeline(const Arguments& arguments);
void run_watch(const Arguments& arguments);
void run_layout(const Arguments& arguments);
void run_lessons(const Arguments& arguments);
void run_serve(const Arguments& arguments);

// For the window to fall back on.
void print_listing(const TensorFile& file);
void print_heatmaps(const TensorFile& file, const Arguments& arguments);

}  // namespace tensorloupe::app
