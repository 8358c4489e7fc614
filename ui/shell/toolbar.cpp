#include <algorithm>
#include <array>

#include "ui/features/derive/formula_field.h"
#include "ui/features/learn/learn.h"
#include "ui/kit/widgets.h"
#include "ui/shell/parts.h"
#include "ui/state/actions.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

bool draw_axis_choice(const char* name, const Shape& shape, int& axis, int& other_axis) {
  std::vector<Option> options;
  options.reserve(shape.size());
  for (size_t i = 0; i < shape.size(); ++i) options.push_back({fmt("axis {} ({})", i, shape[i])});
  ImGui::AlignTextToFramePadding();
  label_text(name, colors().faint);
  ImGui::SameLine();
  ImGui::SetNextItemWidth(text_size(options[axis].label, Font::label).x + dp(38));
  const int before = axis;
  if (!dropdown(name, options, axis, "The axis that runs along this side of the picture.")) return false;
  if (axis == other_axis) other_axis = before;
  return true;
}

bool draw_scrubbers(const Shape& shape, AxisChoice& axes) {
  bool changed = false;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis == axes.row_axis || axis == axes.column_axis || shape[axis] <= 1) continue;
    continue_line(dp(170), dp(10));
    ImGui::SetNextItemWidth(dp(170));
    const int64_t first = 0;
    const int64_t last = shape[axis] - 1;
    changed |= ImGui::SliderScalar(fmt("##axis{}", axis).c_str(), ImGuiDataType_S64, &axes.scrub[axis], &first, &last,
                                   fmt("axis {}:  %lld", axis).c_str(), ImGuiSliderFlags_AlwaysClamp);
    log_item(fmt("axis {}", axis));
    tooltip(fmt("Which of the {} slices to show. Ctrl-click to type.", shape[axis]), "Left, Right");
  }
  return changed;
}

void draw_axes(Viewer& viewer) {
  const Shape shape = viewer.tensor().state().view.shape();
  if (shape.size() <= 2 || element_count(shape) == 0) return;
  AxisChoice axes = viewer.axes();
  bool changed = draw_axis_choice("Rows", shape, axes.row_axis, axes.column_axis);
  ImGui::SameLine(0, dp(10));
  changed |= draw_axis_choice("Columns", shape, axes.column_axis, axes.row_axis);
  continue_line(dp(116), dp(10));
  ImGui::SetNextItemWidth(dp(116));
  int tiled = axes.tiled ? 1 : 0;
  changed |= segmented(
      "others",
      std::array{Option{"Scrub", "Show one slice at a time."}, Option{"Tile", "Show all slices side by side."}}, tiled);
  axes.tiled = tiled == 1;
  if (!axes.tiled) changed |= draw_scrubbers(shape, axes);
  if (changed) viewer.set_axes(axes);
}

class Toolbar final : public Panel {
 public:
  void draw(Session& session) override {
    if (!session.preferences.is_presenting || !diagram_replaces_heatmap(session)) draw_title(session);
    const float buttons = dp(338);
    const float room = ImGui::GetContentRegionAvail().x;
    // A formula needs the whole line.
    const bool is_result = session.viewer().tensor().document->formula() != nullptr;
    field_.draw(session, room - buttons > dp(is_result ? 620 : 140) ? room - buttons : room);
    continue_line(buttons - dp(8), dp(6));
    action_button(session, "Transpose", nullptr, dp(86));
    ImGui::SameLine();
    action_button(session, "Slice to selection", "Slice", dp(52));
    ImGui::SameLine();
    action_button(session, "Whole tensor", "Whole", dp(60));
    for (const auto& [name, icon] : {std::pair("Flip rows", Icon::flip_rows),
                                     {"Flip columns", Icon::flip_columns},
                                     {"Drag to select", Icon::select},
                                     {"Fit", Icon::fit}}) {
      ImGui::SameLine(0, dp(4));
      action_icon(session, name, icon);
    }
    field_.draw_error();
    // The diagram of a small tensor shows all its slices, and a lesson chooses the axes.
    if (!session.get<LessonPlayer>().is_active() || session.preferences.tab != kMemoryTab) draw_axes(session.viewer());
    draw_reading_bar(session);
    draw_shared_memory(session);
    draw_diff_bar(session);
  }

 private:
  static void draw_title(Session& session) {
    const TensorHandle& tensor = session.viewer().tensor();
    const TensorState& state = tensor.state();
    const ImVec2 start = ImGui::GetCursorScreenPos() + ImVec2(0, ImGui::GetFrameHeight() / 2);
    const float room = std::max(ImGui::GetContentRegionAvail().x - dp(156), 1.0F);
    std::string facts = fmt("{} {}", info(state.shown.dtype).name, shape_text(state.shown.layout.shape));
    const bool is_copy = state.shown.storage != state.whole.storage;
    if (is_copy) facts += " (a copy)";
    facts = elided(facts, room / 2, Font::number);
    const std::string name = elided(tensor.name(), room - text_size(facts, Font::number).x - dp(20), Font::title);
    draw_text(start, {0, 0.5F}, name, colors().text, Font::title);
    draw_text(start + ImVec2(text_size(name, Font::title).x + dp(12), dp(1)), {0, 0.5F}, facts,
              is_copy ? colors().warning : colors().faint, Font::number);
    log_text("tensor", tensor.name());
    log_text("title", name);
    log_area("title", start - dp(0, 10), start + dp(60, 10));
    log_text("facts", facts);
    ImGui::Dummy({room, ImGui::GetFrameHeight()});
    if (is_copy) tooltip("Strides cannot express this reshape, so the view is a copy. Edits still reach the tensor.");
    ImGui::SameLine();
    action_icon(session, "Undo", Icon::undo);
    ImGui::SameLine(0, dp(4));
    action_icon(session, "Redo", Icon::redo);
    ImGui::SameLine();
    action_button(session, "Save as…", nullptr, -FLT_MIN);
  }

  FormulaField field_;
};

}  // namespace

std::unique_ptr<Panel> make_toolbar() { return std::make_unique<Toolbar>(); }

}  // namespace tensorloupe::ui
