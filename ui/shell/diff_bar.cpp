// Above the heatmap during a comparison: which pictures to show, and the figures for this tensor.
#include <array>

#include "core/analysis/finding.h"
#include "ui/shell/parts.h"
#include "ui/state/actions.h"
#include "ui/state/drawer_widgets.h"

namespace tensorloupe::ui {
namespace {

void draw_picture_choice(DiffView& diff_view) {
  const std::string flip = fmt(" {} flips between A and B.", key_for("Flip A and B"));
  const std::array options{
      Option{"All", "A, B and their difference, side by side."}, Option{"A B", "A and B, side by side."},
      Option{"A", "The reference alone." + flip}, Option{"B", "The other alone." + flip},
      Option{"B − A", fmt("The difference alone. {} switches to it.", key_for("Difference alone"))}};
  auto chosen = static_cast<int>(diff_view.shown);
  ImGui::SetNextItemWidth(dp(190));
  if (segmented("Pictures", options, chosen)) diff_view.shown = static_cast<DiffView::Shown>(chosen);
}

std::string figures_text(const Explanation& explanation, Activity job) {
  const PairSums& sums = *explanation.sums;
  if (sums.differing == 0) return "no difference";
  std::string text = fmt("{} {}  ·  largest {} at {}", job == Activity::following_steps ? "change" : "error",
                         percent_text(sums.relative_error()), largest_error_text(sums), index_text(explanation.worst));
  if (job == Activity::quantizing && sums.nonfinite > 0) text += fmt("  ·  {} overflowed", with_commas(sums.nonfinite));
  if (job == Activity::quantizing) return text + fmt("  ·  {} flushed", with_commas(sums.flushed));
  return std::isnan(sums.cosine()) ? text : fmt("{}  ·  cosine {}", text, cosine_text(sums.cosine()));
}

}  // namespace

void draw_diff_bar(Session& session) {
  DiffView& diff_view = session.diff_view();
  if (!diff_view.counterpart()) return;
  const Explanation* explanation = diff_view.explanation();
  if (const std::optional<std::string> error = diff_view.error()) {
    draw_summary("verdict", *error, colors().error);
    return;
  }
  if (diff_view.is_active()) {
    draw_picture_choice(diff_view);
    ImGui::SameLine(0, dp(10));
    action_icon(session, "Go to largest error", Icon::loupe);
    ImGui::SameLine(0, dp(4));

    draw_summary("figures",
                 activity_of(session) == Activity::approximating ? diff_view.counterpart()->remark
                 : explanation != nullptr                        ? figures_text(*explanation, activity_of(session))
                                                                 : "Comparing…",
                 colors().text);
  }
  if (!diff_view.counterpart()->needs_verdict) return;
  const bool is_rearranged = explanation != nullptr && !explanation->alignment.is_plain();
  if (is_rearranged) {
    checkbox("Align", diff_view.undoes_rearrangement,
             "Show the other tensor in this one's order. The figures always are.");
    ImGui::SameLine(0, dp(10));
  }
  const Counterpart& counterpart = *diff_view.counterpart();
  const std::string message = explanation == nullptr       ? ""
                              : counterpart.remark.empty() ? explanation->message
                                                           : counterpart.remark;
  const ImU32 unjudged = is_rearranged ? colors().warning : colors().faint;
  label_text(cut_off(message, ImGui::GetContentRegionAvail().x, Font::label), !counterpart.is_right   ? unjudged
                                                                              : *counterpart.is_right ? colors().faint
                                                                                                      : colors().error);
  tooltip(message);
  log_text("verdict", message);
}

}  // namespace tensorloupe::ui
