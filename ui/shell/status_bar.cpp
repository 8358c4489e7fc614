#include "core/runs/training_run.h"
#include "ui/features/learn/learn.h"
#include "ui/features/live/live.h"
#include "ui/kit/widgets.h"
#include "ui/shell/parts.h"

namespace tensorloupe::ui {
namespace {

// Ends at `right`. Returns whether the user cancelled.
bool draw_progress(std::string_view label, double fraction, float& right, float middle) {
  ImGui::SetCursorScreenPos({right -= ImGui::GetFrameHeight(), middle - ImGui::GetFrameHeight() / 2});
  const bool cancelled = icon_button("Stop", Icon::close, "Stop this.");
  const ImVec2 max(right - dp(2), middle + dp(2));
  const ImVec2 min = max - dp(90, 4);
  ImDrawList& list = *ImGui::GetWindowDrawList();
  list.AddRectFilled(min, max, colors().control, dp(2));
  list.AddRectFilled(min, {std::lerp(min.x, max.x, static_cast<float>(fraction)), max.y}, colors().accent, dp(2));
  const std::string text = elided(label, dp(260), Font::small);
  draw_text({min.x - dp(8), middle}, {1, 0.5F}, text, colors().text, Font::small);
  right = min.x - dp(24) - text_size(text, Font::small).x;
  return cancelled;
}

}  // namespace

void draw_status_bar(Session& session) {
  const ImVec2 min = ImGui::GetWindowPos();
  const ImVec2 max = min + ImGui::GetWindowSize();
  const float middle = (min.y + max.y) / 2;
  ImGui::PushClipRect(min, max, false);
  ImGui::GetWindowDrawList()->AddRectFilled(min, {max.x, min.y + dp(1)}, colors().line);

  const std::string route =
      elided(session.route ? session.route->label() : "Starting CUDA…", (max.x - min.x) / 3, Font::small);
  float right = max.x - dp(12) - text_size(route, Font::small).x;
  ImGui::SetCursorScreenPos({right, middle - text_size(route, Font::small).y / 2});
  label_text(route, colors().faint, Font::small);
  if (session.route) {
    tooltip(fmt("The {} route: {}.", session.route->name(), session.route->reason));
    log_text("route", session.route->name());
  }
  right -= dp(16);

  PictureFeed& feed = session.viewer().feed();
  if (!session.jobs.running().empty()) {
    Jobs::Job& job = session.jobs.running().front();
    if (draw_progress(job.label, job.task.fraction(), right, middle)) job.task.cancel();
  } else if (feed.is_busy() && (feed.overview() == nullptr || !session.viewer().coloring())) {
    if (draw_progress("Reading", feed.fraction(), right, middle)) feed.cancel();
  }

  const auto add_note = [&](std::string_view name, const std::string& text, ImU32 color) {
    const std::string shown = cut_off(text, (max.x - min.x) / 2, Font::small);
    right -= text_size(shown, Font::small).x;
    ImGui::SetCursorScreenPos({right, middle - text_size(shown, Font::small).y / 2});
    label_text(shown, color, Font::small);
    tooltip(printable(text));
    log_text(name, text);
    right -= dp(16);
  };
  if (session.get<TrainingRun>().is_watching()) {
    const std::string& reason = session.get<TrainingRun>().waiting_for();
    add_note("watch",
             reason.empty()
                 ? "Watching"
                 : (session.get<TrainingRun>().document() ? "Showing the last whole save: " : "Waiting: ") + reason,
             reason.empty() ? colors().accent : colors().warning);
  }
  if (const LiveSource* source = current_source(session)) {
    add_note("live", live_status(session, *source),
             session.get<LivePrograms>().is_paused ? colors().warning
             : source->is_connected()              ? colors().accent
                                                   : colors().faint);
  }

  const ImVec2 start(min.x + dp(12), middle);
  if (!session.frame.hover_text.empty()) {
    draw_text(start, {0, 0.5F}, elided(session.frame.hover_text, right - start.x, Font::number), colors().text,
              Font::number);
  } else if (session.viewer().tensor()) {
    const bool selects = !session.get<DiagramView>().choices.has_own_cells();
    const std::string_view hint = diagram_replaces_heatmap(session) && !selects
                                      ? "Point at anything to see what belongs to it  ·  F11 for the heatmap"
                                  : diagram_replaces_heatmap(session)
                                      ? "Point at a cell  ·  Click or drag to select  ·  F11 for the heatmap"
                                  : session.preferences.drag_selects
                                      ? "Scroll to zoom  ·  Drag to select  ·  Shift-drag to pan  ·  F1 for all keys"
                                      : "Scroll to zoom  ·  Drag to pan  ·  Shift-drag to select  ·  F1 for all keys";
    draw_text(start, {0, 0.5F}, elided(hint, right - start.x, Font::small), colors().faint, Font::small);
  }
  log_text("hover", session.frame.hover_text);
  ImGui::PopClipRect();
}

}  // namespace tensorloupe::ui
