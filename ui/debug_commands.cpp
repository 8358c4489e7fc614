#include "ui/debug_commands.h"

#include <algorithm>

#include "core/base/text.h"
#include "ui/commands.h"
#include "ui/kit/theme.h"

namespace tensorloupe::ui {
namespace {

using Shown = DiffView::Shown;

std::optional<Counterpart> current_counterpart(Session& session) {
  const TensorHandle& tensor = session.viewer.tensor();
  const Drawer tab = tensor ? session.preferences.drawer : Drawer::closed;
  if (tab == Drawer::quantize) return session.quant.counterpart_of(tensor);
  session.quant.rest();
  if (tab == Drawer::compare) return session.comparison.counterpart_of(tensor);
  return tab == Drawer::timeline && session.preferences.show_change ? session.run.counterpart_of(tensor) : std::nullopt;
}

}  // namespace

void toggle_drawer(Session& session, Drawer tab) {
  session.preferences.drawer = session.preferences.drawer == tab ? Drawer::closed : tab;
  const bool needs_check = session.preferences.drawer == Drawer::findings || session.preferences.drawer == Drawer::map;
  if (needs_check) session.checks.start(session.workspace.current().document).try_again();
}

void follow_counterpart(Session& session) {
  session.viewer.follow(session.workspace.current());
  const auto follow = [&] {
    session.diff_view.follow(session.viewer, current_counterpart(session), session.frame.deadline);
  };
  if (!session.jobs.attempt(follow)) session.diff_view.follow(session.viewer, std::nullopt, {});
}

void show_whole(Session& session, const TensorHandle& tensor) {
  if (!tensor) return;
  session.workspace.select(tensor);
  change_view(session, [&](View& view) { view = View(tensor.state().whole.layout.shape); }, "Whole tensor");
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
  Viewer& viewer = session.viewer;
  viewer.unsort();
  if (!finding.cells.empty()) {
    go_to(session, finding.cells.at(number));
  } else if (!finding.lines.empty()) {
    session.preferences.show_profiles = true;
    viewer.go_to_line(finding.axis, finding.lines.at(number), dp(10) * ImGui::GetIO().DisplayFramebufferScale.x);
  } else {
    viewer.selection.reset();
    viewer.camera.fit();
  }
}

std::optional<Repair> suggested_repair(const Finding& finding) {
  // Also a bf16 value, so that clamping one gives no surprise.
  constexpr double kLargestInF16 = 65280;
  if (finding.kind == Fault::nan || finding.kind == Fault::inf) return Repair{.replacement = 0};
  if (finding.kind == Fault::f16_overflow) return Repair{.bounds = std::pair(-kLargestInF16, kLargestInF16)};
  if (finding.healthy_peak) return Repair{.bounds = std::pair(-*finding.healthy_peak, *finding.healthy_peak)};
  if (finding.lines.empty() || finding.kind == Fault::duplicate) return std::nullopt;
  return Repair{.rows = finding.lines, .axis = finding.axis};
}

void go_to_largest_error(Session& session) {
  const std::optional<Index> place = session.diff_view.worst_place();
  if (!place) return;
  if (session.diff_view.counterpart()->meets_whole) show_whole(session, session.workspace.current());
  go_to(session, *place);
}

void compare_with_file(Session& session, const std::filesystem::path& path) {
  const TensorHandle current = session.workspace.current();
  session.workspace.open(path, {}, [&session, current] {
    const std::shared_ptr<Document> opened = session.workspace.current().document;
    // Opening a file again replaces its document.
    if (std::ranges::count(session.workspace.documents(), current.document) == 0)
      fail("That is the file that was showing. Choose another to compare it with.");
    session.comparison.set_documents(current.document, opened);
    session.workspace.select(current);
    session.preferences.drawer = Drawer::compare;
  });
}

void pin_current_view(Session& session) {
  session.comparison.pin(session.viewer.tensor(), session.viewer.target());
  session.preferences.drawer = Drawer::compare;
}

void flip_sides(Session& session) {
  session.diff_view.shown = session.diff_view.shown == Shown::a ? Shown::b : Shown::a;
}

void flip_difference(Session& session) {
  session.diff_view.shown = session.diff_view.shown == Shown::difference ? Shown::all : Shown::difference;
}

void open_checkpoints(Session& session, const std::filesystem::path& folder, const OpenOptions& options,
                      std::function<void()> then) {
  session.run.open_folder(folder, options, [&session, then = std::move(then)] {
    session.preferences.drawer = Drawer::timeline;
    if (then) then();
  });
}

void toggle_watching(Session& session) {
  if (session.run.is_watching()) return session.run.stop_watching();
  session.run.watch(session.workspace.current().document);
  session.preferences.drawer = Drawer::timeline;
}

void step_run(Session& session, int direction) { session.run.go_to(session.run.step() + direction); }

ImU32 severity_color(Severity severity) {
  return severity == Severity::error     ? colors().error
         : severity == Severity::warning ? colors().warning
                                         : colors().faint;
}

}  // namespace tensorloupe::ui
