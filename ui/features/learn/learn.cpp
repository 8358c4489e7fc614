#include "ui/features/learn/learn.h"

#include "core/base/names.h"
#include "core/diagram/cells.h"
#include "core/document/json_fields.h"

namespace tensorloupe::ui {
namespace {

bool has_diagram(const Session& s) { return s.get<DiagramView>().scene().model != nullptr; }
bool has_lesson(const Session& s) { return s.get<LessonPlayer>().is_active(); }

void next_topic(Session& s) {
  Topic& topic = s.get<DiagramView>().choices.topic;
  topic = kTopics.at((static_cast<size_t>(topic) + 1) % kTopics.size()).choice;
}

template <void (LessonPlayer::*kMove)()>
void move_lesson(Session& s) {
  (s.get<LessonPlayer>().*kMove)();
  s.preferences.tab = kMemoryTab;
}

// clang-format off
std::vector<Action> learn_actions() {
  return {
    tab_action("Learn", "Memory panel", ImGuiKey_F11, "Show where each element lies, its bits, and what reading it costs."),
    {"Learn", "Next topic", kShift | ImGuiKey_F11, "Addresses, bits, access, bandwidth, map or signal.", has_diagram, next_topic},
    {"Learn", "Traversal path", kShift | ImGuiKey_Space, "Join the cells in the order that they lie in memory.",
     has_diagram, [](Session& s) { s.get<DiagramView>().choices.shows_path = !s.get<DiagramView>().choices.shows_path; },
     [](const Session& s) { return s.get<DiagramView>().choices.shows_path; }},
    {"Learn", "Replay the change", ImGuiKey_Space, "Animate the last change of view or layout again.",
     [](const Session& s) { return s.get<DiagramView>().scene().transition.has_value(); }, [](Session& s) { s.get<DiagramView>().replay(); }},
    {"Learn", "Measure", kCtrl | ImGuiKey_B, "Run a row, a column and a tile through a buffer larger than the caches.",
     [](const Session& s) { return has_diagram(s) && !s.get<DiagramView>().is_measuring(); }, [](Session& s) { s.get<DiagramView>().measure(); }},
    {"Learn", "Export diagram…", kCtrl | kShift | ImGuiKey_E, "Save the diagram as PNG or SVG, for slides.",
     has_diagram, [](Session& s) { s.requests.dialog = make_export_diagram_dialog(s); }},
    switch_action("Learn", "Present", ImGuiKey_F10, "Large type and no side panes, for a projector.", &Preferences::is_presenting),
    {"Learn", "Lessons…", kShift | ImGuiKey_F1, "Short lessons on memory layouts, access costs and number formats.",
     nullptr, [](Session& s) { s.requests.dialog = make_lessons_dialog(); }, nullptr, true},
    {"Learn", "Forward", ImGuiKey_PageDown, "Show the answer, or else the next step.",
     [](const Session& s) { return has_lesson(s) && !s.get<LessonPlayer>().is_at_end(); }, move_lesson<&LessonPlayer::advance>},
    {"Learn", "Back", ImGuiKey_PageUp, "Ask the question again, or else show the step before.",
     [](const Session& s) { return has_lesson(s) && (s.get<LessonPlayer>().step_number() > 0 || s.get<LessonPlayer>().answer_to(0)); },
     move_lesson<&LessonPlayer::go_back>},
    {"Learn", "Reset the step", ImGuiKey_Home, "Undo what you have changed since the lesson set this up.",
     has_lesson, move_lesson<&LessonPlayer::reset_step>},
    {"Learn", "Leave the lesson", kShift | ImGuiKey_Escape, "Close the lesson and its tensor.", has_lesson, [](Session& s) { s.get<LessonPlayer>().stop(); }},
  };
}
// clang-format on

void describe_diagram(JsonFields fields, const Session& session) {
  DiagramChoices& choices = session.get<DiagramView>().choices;
  fields.spelled(
      "topic", choices.topic, [](Topic topic) { return kTopics.at(static_cast<size_t>(topic)).name; },
      [](const std::string& name) { return row_named(kTopics, name, "topic").choice; })("path", choices.shows_path);
}

}  // namespace

bool diagram_replaces_heatmap(const Session& session) {
  const Viewer& viewer = session.viewer();
  if (session.preferences.tab != kMemoryTab || !viewer.tensor()) return false;
  return session.get<LessonPlayer>().is_active() ||
         (session.panes.count() == 1 && is_small_enough_to_show(viewer.tensor().state().view.shape(), viewer.axes()));
}

void start_lesson(Session& session, const std::string& name_or_path) {
  session.jobs.start("Preparing the lesson", [&session, name_or_path]() -> Jobs::Sequel {
    const auto lesson = std::make_shared<const Lesson>(load_lesson(name_or_path, session.cache));
    return [&session, lesson] {
      session.get<LessonPlayer>().start(lesson);
      session.preferences.tab = kMemoryTab;
    };
  });
}

bool take_lesson_key(Session& session) {
  const ImGuiIO& io = ImGui::GetIO();
  if (!has_lesson(session) || ImGui::IsAnyItemActive() || io.WantTextInput || io.KeyMods != 0 ||
      !ImGui::IsKeyPressed(ImGuiKey_Enter, false))
    return false;
  if (!session.get<LessonPlayer>().is_waiting_for_answer()) action_named("Forward").perform(session);
  return true;
}

Feature learn_feature() {
  return {.actions = learn_actions(),
          .tabs = {{kMemoryTab, 10, make_memory_panel, Activity::studying_memory}},
          .install =
              [](Session& session) {
                session.add<DiagramView>(session.cache, session.queues.picture, session.queues.models);
                session.add<LessonPlayer>(session.workspace, session.panes, session.get<DiagramView>());
              },
          .begin_frame = [](Session& session, bool) { session.get<LessonPlayer>().update(); },
          .record = [](const Session& session,
                       SavedWorkspace& workspace) { describe_diagram(JsonFields::writing(workspace.screen), session); },
          .restore =
              [](Session& session, const SavedWorkspace& workspace) {
                describe_diagram(JsonFields::reading(workspace.screen), session);
              }};
}

}  // namespace tensorloupe::ui
