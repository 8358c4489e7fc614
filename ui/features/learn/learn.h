#pragma once

#include "core/learn/lesson_player.h"
#include "ui/state/feature.h"

namespace tensorloupe::ui {

Feature learn_feature();

inline constexpr std::string_view kMemoryTab = "Memory panel";

// The one that steps were last added to.
struct OwnLesson {
  std::filesystem::path path;
};

// Whether the memory panel takes the heatmap's room, since it shows every element itself or is in a lesson.
bool diagram_replaces_heatmap(const Session& session);
// In the background.
void start_lesson(Session& session, const std::string& name_or_path);
// One Enter answers a lesson's question, and the next goes on. Returns whether it took the key.
bool take_lesson_key(Session& session);

std::unique_ptr<Panel> make_memory_panel();
std::unique_ptr<Panel> make_lesson_panel();
std::unique_ptr<Dialog> make_lessons_dialog();
std::unique_ptr<Dialog> make_add_step_dialog(Session& session);
std::unique_ptr<Dialog> make_export_diagram_dialog(Session& session);

}  // namespace tensorloupe::ui
