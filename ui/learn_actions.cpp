#include "ui/actions.h"
#include "ui/debug_commands.h"
#include "ui/dialogs/dialogs.h"

// The Learn menu.
namespace tensorloupe::ui {
namespace {

constexpr ImGuiKeyChord kCtrl = ImGuiMod_Ctrl;
constexpr ImGuiKeyChord kShift = ImGuiMod_Shift;

bool has_diagram(const Session& s) { return s.diagram.scene().model != nullptr; }
bool has_lesson(const Session& s) { return s.lesson.is_active(); }

void next_topic(Session& s) {
  Topic& topic = s.diagram.choices.topic;
  topic = kTopics.at((static_cast<size_t>(topic) + 1) % kTopics.size()).choice;
}

template <void (LessonPlayer::*kMove)()>
void move_lesson(Session& s) {
  (s.lesson.*kMove)();
  s.preferences.drawer = Drawer::memory;
}

}  // namespace

// clang-format off
std::vector<Action> learn_actions() {
  return {
    {"Learn", "Memory panel", ImGuiKey_F11, "Show where each element lies, its bits, and what reading it costs.",
     [](const Session& s) { return static_cast<bool>(s.workspace.current()); }, [](Session& s) { toggle_drawer(s, Drawer::memory); },
     [](const Session& s) { return s.preferences.drawer == Drawer::memory; }},
    {"Learn", "Next topic", kShift | ImGuiKey_F11, "Addresses, bits, access, bandwidth, map or signal.", has_diagram, next_topic},
    {"Learn", "Traversal path", kShift | ImGuiKey_Space, "Join the cells in the order that they lie in memory.",
     has_diagram, [](Session& s) { s.diagram.choices.shows_path = !s.diagram.choices.shows_path; },
     [](const Session& s) { return s.diagram.choices.shows_path; }},
    {"Learn", "Replay the change", ImGuiKey_Space, "Animate the last change of view or layout again.",
     [](const Session& s) { return s.diagram.scene().transition.has_value(); }, [](Session& s) { s.diagram.replay(); }},
    {"Learn", "Measure", kCtrl | ImGuiKey_B, "Run a row, a column and a tile through a buffer larger than the caches.",
     [](const Session& s) { return has_diagram(s) && !s.diagram.is_measuring(); }, [](Session& s) { s.diagram.measure(); }},
    {"Learn", "Export diagram…", kCtrl | kShift | ImGuiKey_E, "Save the diagram as PNG or SVG, for slides.",
     has_diagram, [](Session& s) { s.next_dialog = make_export_diagram_dialog(s); }},
    {"Learn", "Present", ImGuiKey_F10, "Large type and no side panes, for a projector.",
     nullptr, [](Session& s) { s.preferences.is_presenting = !s.preferences.is_presenting; },
     [](const Session& s) { return s.preferences.is_presenting; }},
    {"Learn", "Lessons…", kShift | ImGuiKey_F1, "Short lessons on memory layouts, access costs and number formats.",
     nullptr, [](Session& s) { s.next_dialog = make_lessons_dialog(); }, nullptr, true},
    {"Learn", "Forward", ImGuiKey_PageDown, "Show the answer, or else the next step.",
     [](const Session& s) { return has_lesson(s) && !s.lesson.is_at_end(); }, move_lesson<&LessonPlayer::advance>},
    {"Learn", "Back", ImGuiKey_PageUp, "Ask the question again, or else show the step before.",
     [](const Session& s) { return has_lesson(s) && (s.lesson.step_number() > 0 || s.lesson.answer_to(0)); },
     move_lesson<&LessonPlayer::go_back>},
    {"Learn", "Reset the step", ImGuiKey_Home, "Undo what you have changed since the lesson set this up.",
     has_lesson, move_lesson<&LessonPlayer::reset_step>},
    {"Learn", "Leave the lesson", kShift | ImGuiKey_Escape, "Close the lesson and its tensor.", has_lesson, [](Session& s) { s.lesson.stop(); }},
  };
}
// clang-format on

}  // namespace tensorloupe::ui
