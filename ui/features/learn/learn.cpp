#include "ui/features/learn/learn.h"

#include "core/diagram/cells.h"
#include "core/learn/choices_json.h"
#include "core/store/edits.h"

namespace tensorloupe::ui {
namespace {

bool has_diagram(const Session& s) { return s.get<DiagramView>().scene().model != nullptr; }
bool has_lesson(const Session& s) { return s.get<LessonPlayer>().is_active(); }

void next_topic(Session& s) {
  Topic& topic = s.get<DiagramView>().choices.topic;
  topic = kTopics.at((static_cast<size_t>(topic) + 1) % kTopics.size()).choice;
}

// A student may have no file to begin with.
void show_topic(Session& s, Topic topic) {
  if (!has_tensor(s)) {
    Pcg32 unused(0);
    const LazyTensor tile = new_tensor(DType::f32, {32, 32}, Order::row_major, Init::arange, unused);
    const auto document = std::make_shared<Document>(TensorFile{"lesson", {{"tile", tile}}}, "", "Tile");
    document->mark_as_scratch();
    s.workspace.add(document);
  }
  DiagramChoices& choices = s.get<DiagramView>().choices;
  choices.topic = topic;
  choices.is_typed = choices.is_typed || topic == Topic::access;
  s.preferences.tab = kMemoryTab;
  s.requests.field = topic == Topic::access ? "Kernel" : "CuTe layout";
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
    {"Learn", "Next topic", kShift | ImGuiKey_F11, "Addresses, bits, access, bandwidth, map, signal or CuTe.", has_diagram, next_topic},
    {"Learn", "Type a kernel's index", kCtrl | ImGuiKey_F11, "See which thread touches what, what it costs, and how to fix it.",
     nullptr, [](Session& s) { show_topic(s, Topic::access); }},
    {"Learn", "CuTe layout", kCtrl | kShift | ImGuiKey_F11, "Draw a nested shape:stride, a swizzle, or a tensor core's fragments.",
     nullptr, [](Session& s) { show_topic(s, Topic::cute); }},
    {"Learn", "Traversal path", kShift | ImGuiKey_Space, "Join the cells in the order that they lie in memory.",
     has_diagram, [](Session& s) { s.get<DiagramView>().choices.shows_path = !s.get<DiagramView>().choices.shows_path; },
     [](const Session& s) { return s.get<DiagramView>().choices.shows_path; }},
    {"Learn", "Replay the change", ImGuiKey_Space, "Animate the last change of view or layout again.",
     [](const Session& s) { return s.get<DiagramView>().scene().transition.has_value(); }, [](Session& s) { s.get<DiagramView>().replay(); }},
    {"Learn", "Measure", kCtrl | ImGuiKey_B, "Time the typed access, or a row, a column and a tile, through a buffer larger than the caches.",
     [](const Session& s) { return has_diagram(s) && s.get<DiagramView>().can_measure() && !s.get<DiagramView>().is_measuring(); }, [](Session& s) { s.get<DiagramView>().measure(); }},
    {"Learn", "Export diagram…", kCtrl | kShift | ImGuiKey_E, "Save the diagram as PNG or SVG, for slides.",
     has_diagram, [](Session& s) { s.requests.dialog = make_export_diagram_dialog(s); }},
    switch_action("Learn", "Present", ImGuiKey_F10, "Large type and no side panes, for a projector.", &Preferences::is_presenting),
    {"Learn", "Lessons…", kShift | ImGuiKey_F1, "Short lessons on memory layouts, access costs and number formats.",
     nullptr, [](Session& s) { s.requests.dialog = make_lessons_dialog(); }, nullptr, true},
    {"Learn", "Add to a lesson…", kCtrl | ImGuiKey_F1, "Make this screen the next step of a lesson of your own.",
     has_elements, [](Session& s) { s.requests.dialog = make_add_step_dialog(s); }},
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

}  // namespace

bool diagram_replaces_heatmap(const Session& session) {
  const Viewer& viewer = session.viewer();
  if (session.preferences.tab != kMemoryTab || !viewer.tensor()) return false;
  const DiagramView& diagram = session.get<DiagramView>();
  const DiagramChoices& choices = diagram.choices;
  // These are not about the tensor's cells.
  const bool shows_fixes = choices.topic == Topic::access && choices.is_typed && choices.shows_fixes;
  const bool has_own_array = choices.is_typed && diagram.scene().kernel && !diagram.scene().kernel->is_tensor;
  return session.get<LessonPlayer>().is_active() || choices.topic == Topic::cute || shows_fixes || has_own_array ||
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
                session.add<OwnLesson>();
                session.add<LessonPlayer>(session.workspace, session.panes, session.get<DiagramView>());
              },
          .begin_frame = [](Session& session, bool) { session.get<LessonPlayer>().update(); },
          .record =
              [](const Session& session, SavedWorkspace& workspace) {
                workspace.screen["diagram"] = choices_json(session.get<DiagramView>().choices, Written::all);
              },
          .restore =
              [](Session& session, const SavedWorkspace& workspace) {
                DiagramChoices& choices = session.get<DiagramView>().choices;
                choices = changed_choices(choices, workspace.screen.value("diagram", Json::object()));
              }};
}

}  // namespace tensorloupe::ui
