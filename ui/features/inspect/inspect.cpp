#include "ui/features/inspect/inspect.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/document/json_fields.h"
#include "core/inspect/spectrum_view.h"
#include "core/live/live_programs.h"
#include "core/runs/training_run.h"
#include "ui/kit/theme.h"
#include "ui/state/commands.h"
#include "ui/state/fetch_consent.h"
#include "ui/state/open_form.h"

namespace tensorloupe::ui {
namespace {

using Shown = DiffView::Shown;

bool is_comparing(const Session& s) { return s.diff_view().is_active(); }
bool has_list(const Session& s) { return open_tab(s) != nullptr && open_tab(s)->has_list; }
bool can_repair(const Session& s) {
  return has_tensor(s) && s.workspace.current().state().whole.storage->damage() == nullptr;
}

void begin_repair(Session& s) {
  if (s.frame.suggested_repair) return s.frame.suggested_repair();
  s.requests.dialog = make_repair_dialog(s, {.replacement = 0});
}

// Opening it tries a check that was stopped again.
Action checking_action(const char* name, ImGuiKeyChord key, std::string_view description) {
  Action action = tab_action("Debug", name, key, description);
  action.run = [name](Session& s) {
    toggle_tab(s, name);
    if (s.preferences.tab == name && s.get<FetchConsent>().bytes_awaiting(std::array{document(s)}) == 0)
      s.get<DocumentChecks>().start(document(s)).try_again();
  };
  return action;
}

ImU32 findings_badge(const Session& session) {
  const CheckedDocument* checked =
      has_document(session) ? session.get<DocumentChecks>().result_for(*document(session)) : nullptr;
  if (checked == nullptr || checked->report.findings.empty()) return 0;
  const Severity worst = checked->report.findings.front().severity;
  return worst == Severity::note ? 0 : severity_color(worst);
}

void compare_with_file(Session& session, const std::filesystem::path& path) {
  session.workspace.open(path, {}, [&session, before = session.viewer().state()] {
    // Opening a file again replaces its document.
    if (std::ranges::count(session.workspace.documents(), before.tensor.document) == 0)
      fail("That is the file that was showing. Choose another to compare it with.");
    session.get<Comparison>().set_documents(before.tensor.document, document(session));
    session.viewer().restore(before);
    session.panes.catch_up();
    session.preferences.tab = "Compare";
  });
}

void ask_for_other_file(Session& session) {
  session.requests.dialog = make_open_dialog(session, "Compare with", kModelHint, Opens::model,
                                             std::bind_front(compare_with_file, std::ref(session)));
}

void go_to_largest_error(Session& session) {
  const std::optional<Index> place = session.diff_view().worst_place();
  if (!place) return;
  if (session.diff_view().counterpart()->meets_whole) show_whole(session, session.workspace.current());
  go_to(session, *place);
}

void pin_current_view(Session& session) {
  session.get<Comparison>().pin(session.viewer().tensor(), session.viewer().target());
  session.preferences.tab = "Compare";
}

void flip_sides(Session& session) {
  session.diff_view().shown = session.diff_view().shown == Shown::a ? Shown::b : Shown::a;
}

void flip_difference(Session& session) {
  session.diff_view().shown = session.diff_view().shown == Shown::difference ? Shown::all : Shown::difference;
}

// clang-format off
std::vector<Action> inspect_actions() {
  return {
    checking_action("Findings", ImGuiKey_F5, "Check every value of the document for faults."),
    checking_action("Model map", ImGuiKey_F6, "Show a statistic by layer and role, so that the odd one stands out."),
    {"Debug", "Next in the list", ImGuiKey_J, "Show the next finding, pair or tensor below the heatmap.",
     has_list, [](Session& s) { s.requests.list_step = 1; }},
    {"Debug", "Previous in the list", kShift | ImGuiKey_J, "Show the previous finding, pair or tensor.",
     has_list, [](Session& s) { s.requests.list_step = -1; }},
    {"Debug", "Repair…", kCtrl | ImGuiKey_J, "Replace NaN and infinities, clamp, scale, or set rows to the mean of the rest.",
     can_repair, begin_repair},
    {"Debug", "Export report…", ImGuiKey_None, "Write the findings or the comparison as one HTML file.",
     has_report, [](Session& s) { s.requests.dialog = make_report_dialog(s); }},

    separated(tab_action("Debug", "Compare", ImGuiKey_F7, "Pair two documents' tensors, and explain each difference.")),
    {"Debug", "Compare with a file…", kCtrl | ImGuiKey_D, "Open another file, and compare this document with it.", has_document, ask_for_other_file},
    {"Debug", "Pin as A", kShift | ImGuiKey_B, "Compare the selection, or else the view, with whatever you show next.",
     has_tensor, pin_current_view},
    tab_action("Debug", "Quantize", ImGuiKey_F8, "Preview what quantizing would do."),
    {"Debug", "Flip A and B", ImGuiKey_X, "Show one side at a time, in the same place.", is_comparing, flip_sides},
    {"Debug", "Difference alone", kShift | ImGuiKey_X, "Switch between the difference and all three pictures.",
     is_comparing, flip_difference},
    {"Debug", "Go to largest error", kShift | ImGuiKey_E, "Zoom to where the two differ most.",
     [](const Session& s) { return s.diff_view().worst_place().has_value(); }, go_to_largest_error},
  };
}
// clang-format on

void describe_inspection(JsonFields fields, const Session& session) {
  QuantScheme scheme = session.get<QuantPreview>().scheme;
  fields.spelled("quantize_as", scheme, std::mem_fn(&QuantScheme::name), QuantScheme::named);
  fields("group", scheme.group)("group_axis", scheme.axis)("zero_point", scheme.has_zero_point);
  fields("align", session.diff_view().undoes_rearrangement)
      .choice("pictures", session.diff_view().shown, {"all", "both", "a", "b", "difference"});
  if (fields.is_reading()) scheme.check();
  session.get<QuantPreview>().scheme = scheme;
}

}  // namespace

void follow_counterpart(Session& session) {
  const bool maps_errors = session.preferences.tab == "Model map" && session.get<Comparison>().is_mapped;
  const auto follow = [&] {
    if (activity_of(session) == Activity::approximating && session.viewer().tensor()) {
      session.get<SpectrumView>().follow(session.viewer());
      return session.diff_view().follow(session.viewer(), session.get<SpectrumView>().counterpart(),
                                        session.frame.deadline);
    }
    session.diff_view().follow(
        session.viewer(),
        counterpart_for(maps_errors ? Activity::comparing : activity_of(session), session.viewer().tensor(),
                        session.get<Comparison>(), session.get<QuantPreview>(), &session.get<TrainingRun>(),
                        &session.get<LivePrograms>()),
        session.frame.deadline);
  };
  if (!session.jobs.attempt(follow)) session.diff_view().follow(session.viewer(), std::nullopt, {});
}

void show_scope_of(Session& session, const std::shared_ptr<Document>& document, const Finding& finding) {
  const TensorHandle tensor{document, finding.first_tensor().value_or(SIZE_MAX)};
  if (!finding.slice || !tensor) return show_whole(session, tensor);
  session.workspace.select(tensor);
  const View slice = View(tensor.state().whole.layout.shape).select(0, *finding.slice);
  change_view(session, [&](View& view) { view = slice; }, "View " + slice.text());
}

void show_finding(Session& session, const std::shared_ptr<Document>& document, const Finding& finding, size_t number) {
  if (!finding.first_tensor()) return;
  show_scope_of(session, document, finding);
  Viewer& viewer = session.viewer();
  viewer.unsort();
  if (!finding.cells.empty()) {
    go_to(session, finding.cells.at(number));
  } else if (!finding.lines.empty()) {
    session.preferences.show_profiles = true;
    viewer.go_to_line(finding.axis, finding.lines.at(number), dp(10) * ImGui::GetIO().DisplayFramebufferScale.x);
  } else {
    viewer.selection().reset();
    viewer.camera().fit();
  }
}

Feature inspect_feature() {
  return {.actions = inspect_actions(),
          .tabs = {{"Findings", 20, make_findings_panel, Activity::checking, true, findings_badge},
                   {"Model map", 30, make_model_map_panel, Activity::checking},
                   {"Compare", 40, make_compare_panel, Activity::comparing, true},
                   {"Quantize", 50, make_quantize_panel, Activity::quantizing, true}},
          .install =
              [](Session& session) {
                session.add<DocumentChecks>(session.cache, session.queues.models);
                session.add<Comparison>(session.cache, session.queues.models);
                session.add<QuantPreview>();
                session.add<FetchConsent>();
              },
          .begin_frame =
              [](Session& session, bool) {
                session.get<DocumentChecks>().update();
                // No download goes on out of sight.
                session.get<DocumentChecks>().stop_fetching(
                    activity_of(session) == Activity::checking ? document(session).get() : nullptr);
                if (activity_of(session) != Activity::comparing && activity_of(session) != Activity::checking)
                  session.get<Comparison>().stop_fetching();
                session.get<Comparison>().follow(session.workspace.documents());
              },
          .record =
              [](const Session& session, SavedWorkspace& workspace) {
                session.get<Comparison>().record(workspace);
                describe_inspection(JsonFields::writing(workspace.screen), session);
              },
          .restore =
              [](Session& session, const SavedWorkspace& workspace) {
                describe_inspection(JsonFields::reading(workspace.screen), session);
                session.get<Comparison>().restore(workspace);
              }};
}

}  // namespace tensorloupe::ui
