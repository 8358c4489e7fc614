#pragma once

#include "ui/state/feature.h"

namespace tensorloupe::ui {

Feature look_feature();

std::unique_ptr<Panel> make_statistics_panel();
std::unique_ptr<Panel> make_display_panel();
std::unique_ptr<Panel> make_layout_panel();
std::unique_ptr<Dialog> make_go_to_dialog();
std::unique_ptr<Dialog> make_note_dialog(const Session& session, const Index& index);

}  // namespace tensorloupe::ui
