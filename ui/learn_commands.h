#pragma once

#include "ui/session.h"

// Commands of the memory panel and the lessons. Failures throw.
namespace tensorloupe::ui {

// Whether the memory panel takes the heatmap's room, since it shows every element itself or is in a lesson.
bool diagram_replaces_heatmap(const Session& session);

// Each is one step of the history. `laid_out` has the current tensor's values and view.
void lay_out_tensor(Session& session, const LaidOutTensor& laid_out, std::string label);
void restride_view(Session& session, const Layout& layout);

// In the background.
void start_lesson(Session& session, const std::string& name_or_path);

}  // namespace tensorloupe::ui
