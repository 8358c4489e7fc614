#pragma once

#include "app/options.h"

namespace tensorloupe::app {

// The window first, and then in the order of --help.
std::vector<Command> all_commands();

// One file each. A failure throws.
Command window_command();
Command list_command();
Command stats_command();
Command doctor_command();
Command show_command();
Command render_command();
Command convert_command();
Command new_command();
Command init_command();
Command edit_command();
Command eval_command();
Command spectrum_command();
Command check_command();
Command diff_command();
Command quant_command();
Command repair_command();
Command timeline_command();
Command watch_command();
Command layout_command();
Command lessons_command();
Command completion_command();
Command serve_command();

// For the window to fall back on.
void print_listing(const TensorFile& file);
void print_heatmaps(const TensorFile& file, const PictureOptions& arguments);

}  // namespace tensorloupe::app
