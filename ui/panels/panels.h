#pragma once

#include <memory>

#include "ui/session.h"

// One file each.
namespace tensorloupe::ui {

std::unique_ptr<Panel> make_welcome_panel();
std::unique_ptr<Panel> make_tree_panel();
std::unique_ptr<Panel> make_lesson_panel();
std::unique_ptr<Panel> make_toolbar();
std::unique_ptr<Panel> make_heatmap_panel();

// The drawer's tabs. All but the metadata are drawn only when there is a current tensor.
std::unique_ptr<Panel> make_memory_panel();
std::unique_ptr<Panel> make_findings_panel();
std::unique_ptr<Panel> make_model_map_panel();
std::unique_ptr<Panel> make_compare_panel();
std::unique_ptr<Panel> make_quantize_panel();
std::unique_ptr<Panel> make_timeline_panel();
std::unique_ptr<Panel> make_live_panel();
std::unique_ptr<Panel> make_metadata_panel();

// The inspector's sections. They are drawn only when there is a current tensor.
std::unique_ptr<Panel> make_statistics_panel();
std::unique_ptr<Panel> make_init_panel();
std::unique_ptr<Panel> make_display_panel();
std::unique_ptr<Panel> make_history_panel();
std::unique_ptr<Panel> make_layout_panel();

// A map of the current tensor's allocation, if others lie in it too.
void draw_shared_memory(Session& session);
// What the heatmap shows, where a tensor can be read in several ways, and what the file says of it.
void draw_reading_bar(Session& session);
void draw_diff_bar(Session& session);
void draw_menu_bar(Session& session);
void draw_status_bar(Session& session);
void draw_notices(Session& session);

// The initializer, seed and scale controls. Returns whether one changed.
bool draw_init_controls(InitSettings& settings);

}  // namespace tensorloupe::ui
