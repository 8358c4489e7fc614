#pragma once

#include "ui/state/feature.h"

namespace tensorloupe::ui {

// One file each.
std::unique_ptr<Panel> make_welcome_panel();
std::unique_ptr<Panel> make_tree_panel();
std::unique_ptr<Panel> make_toolbar();
std::unique_ptr<Dialog> make_palette_dialog();
std::unique_ptr<Dialog> make_help_dialog();

// A map of the current tensor's allocation, if others lie in it too.
void draw_shared_memory(Session& session);
// What the heatmap shows, where a tensor can be read in several ways, and what the file says of it.
void draw_reading_bar(Session& session);
void draw_diff_bar(Session& session);
void draw_menu_bar(Session& session);
void draw_status_bar(Session& session);
void draw_notices(Session& session);

// Registers them all, and gives the session their parts.
void install_features(Session& session);

}  // namespace tensorloupe::ui
