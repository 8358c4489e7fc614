#pragma once

#include "ui/session.h"

// Commands of the memory panel and the lessons. Failures throw.
namespace tensorloupe::ui {

// Whether the memory panel takes the heatmap's room, since it shows every element itself or is being presented.
bool diagram_replaces_heatmap(const Session& session);

// Makes the current tensor this, in one step of the history.
void show_specimen(Session& session, const Specimen& specimen, std::string label);

// In the background.
void start_lesson(Session& session, const std::string& name_or_path);

}  // namespace tensorloupe::ui
