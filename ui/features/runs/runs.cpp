#include "ui/features/runs/runs.h"

#include "core/base/remote_files.h"
#include "core/runs/checkpoints.h"
#include "ui/kit/theme.h"
#include "ui/state/open_form.h"

namespace tensorloupe::ui {
namespace {

bool has_steps(const Session& s) { return s.get<TrainingRun>().has_checkpoints(); }
bool is_watching(const Session& s) { return s.get<TrainingRun>().is_watching(); }

void open_checkpoints(Session& session, const std::filesystem::path& folder, const OpenOptions& options,
                      std::function<void()> then) {
  session.get<TrainingRun>().open_folder(folder, options, [&session, then = std::move(then)] {
    session.preferences.tab = "Timeline";
    if (then) then();
  });
}

void toggle_watching(Session& session) {
  if (session.get<TrainingRun>().is_watching()) return session.get<TrainingRun>().stop_watching();
  session.get<TrainingRun>().watch(session.workspace.current().document);
  session.preferences.tab = "Timeline";
}

void step_run(Session& session, int direction) {
  session.get<TrainingRun>().go_to(session.get<TrainingRun>().step() + direction);
}

void ask_for_checkpoints(Session& session) {
  session.requests.dialog = make_open_dialog(
      session, "Open checkpoints", "Go to the folder that holds them. Their names must differ only in their numbers.",
      Opens::folder, [&session](const std::filesystem::path& folder) { open_checkpoints(session, folder, {}, {}); });
}

void toggle_change(Session& session) {
  session.get<TrainingRun>().shows_change ^= true;
  session.preferences.tab = "Timeline";
}

// clang-format off
std::vector<Action> runs_actions() {
  return {
    separated(tab_action("Debug", "Timeline", ImGuiKey_F9, "Follow a model through its checkpoints or saves.")),
    {"Debug", "Open checkpoints…", kCtrl | ImGuiKey_T, "Open a folder of checkpoints as a timeline.", nullptr, ask_for_checkpoints},
    {"Debug", "Watch", ImGuiKey_W, "Show each new save of the file or folder once it is whole.",
     [](const Session& s) { return is_watching(s) || (has_document(s) && !document(s)->path().empty() && !is_stand_in(document(s)->path())); }, toggle_watching, is_watching},
    {"Debug", "Next step", ImGuiKey_RightBracket, "Show the next checkpoint.", has_steps, [](Session& s) { step_run(s, 1); }},
    {"Debug", "Previous step", ImGuiKey_LeftBracket, "Show the previous checkpoint.", has_steps, [](Session& s) { step_run(s, -1); }},
    {"Debug", "Show the change", kShift | ImGuiKey_W, "Set the tensor against the step or save before.",
     [](const Session& s) { return s.get<TrainingRun>().document() != nullptr; }, toggle_change, [](const Session& s) { return s.get<TrainingRun>().shows_change; }},
  };
}
// clang-format on

void install_runs(Session& session) {
  session.add<TrainingRun>(session.cache, session.jobs, session.workspace, session.queues.picture,
                           session.queues.models, session.wake);
  session.workspace.openers.push_back(
      {[](const std::filesystem::path& path) { return list_checkpoints(path).size() > 1; },
       std::bind_front(open_checkpoints, std::ref(session))});
}

void record_run(const Session& session, SavedWorkspace& workspace) {
  if (!has_steps(session)) return;
  const auto number =
      std::ranges::find(workspace.documents, session.get<TrainingRun>().document()) - workspace.documents.begin();
  workspace.screen["timeline"] = {{"document", number}, {"show_change", session.get<TrainingRun>().shows_change}};
}

void restore_run(Session& session, const SavedWorkspace& workspace) {
  const Json timeline = workspace.screen.value("timeline", Json::object());
  const std::shared_ptr<Document> step = document_numbered(workspace, timeline.value("document", Json()));
  if (!step) return;
  session.get<TrainingRun>().adopt(step);
  session.get<TrainingRun>().shows_change = timeline.value("show_change", false);
}

}  // namespace

Feature runs_feature() {
  const auto badge = [](const Session& session) { return is_watching(session) ? colors().accent : 0; };
  return {.actions = runs_actions(),
          .tabs = {{"Timeline", 60, make_timeline_panel, Activity::following_steps, false, badge}},
          .install = install_runs,
          .begin_frame = [](Session& session, bool holds_still) { session.get<TrainingRun>().update(holds_still); },
          .record = record_run,
          .restore = restore_run};
}

}  // namespace tensorloupe::ui
