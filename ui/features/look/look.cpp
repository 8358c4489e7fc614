#include "ui/features/look/look.h"

#include <algorithm>

#include "core/compute/summarize.h"
#include "core/inspect/token_labels.h"
#include "ui/features/look/moves.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

using Hold = Viewer::Hold;

bool has_rows(const Session& s) { return has_tensor(s) && s.viewer().axes().row_axis >= 0; }
bool has_columns(const Session& s) { return has_tensor(s) && s.viewer().axes().column_axis >= 0; }
bool has_colors(const Session& s) { return has_tensor(s) && s.viewer().coloring(); }
bool is_split(const Session& s) { return s.panes.count() > 1; }

void toggle(bool& flag) { flag = !flag; }

void zoom_centre(Session& s, double factor) {
  Camera& camera = s.viewer().camera();
  camera.zoom(factor, camera.x().pixels / 2.0, camera.y().pixels / 2.0);
}

void next_colormap(DisplaySettings& display) {
  const std::span<const Colormap> maps = all_colormaps();
  display.colormap = display.colormap == nullptr        ? &maps.front()
                     : display.colormap == &maps.back() ? nullptr
                                                        : display.colormap + 1;
}

void next_summary(DisplaySettings& display) {
  display.summary = static_cast<Summary>((static_cast<size_t>(display.summary) + 1) % all_summaries().size());
}

void next_part(DisplaySettings& display) {
  display.part = static_cast<ComplexPart>((static_cast<size_t>(display.part) + 1) % all_complex_parts().size());
}

void scale_interface(Session& s, float change) {
  s.preferences.zoom = std::clamp(s.preferences.zoom + change, 0.75F, 2.5F);
}

bool can_plot_line(const Session& session) {
  const Plane& plane = session.viewer().plane();
  return chosen_cell(session) && plane.rows() > 1 && plane.columns() > 1 && !plane.has_tiles();
}

void plot_line(Session& session, int axis) {
  const Index cell = *chosen_cell(session);
  Selection line{cell, cell};
  line.first[axis] = 0;
  line.last[axis] = session.viewer().state().view.shape()[axis] - 1;
  session.viewer().selection() = line;
  session.preferences.show_line_plot = true;
}

// clang-format off
std::vector<Action> look_actions() {
  return {
    {"Tensor", "Type a view or formula", ImGuiKey_E, "Slice, reshape or compute, as in NumPy.",
     has_tensor, [](Session& s) { s.requests.field = "Expression"; }},
    {"Tensor", "Transpose", ImGuiKey_T, "Swap rows and columns. No data moves.", has_rows, transpose_view},
    {"Tensor", "Flip rows", ImGuiKey_V, "Reverse the order of the rows.",
     has_rows, [](Session& s) { flip_view(s, true); }},
    {"Tensor", "Flip columns", ImGuiKey_H, "Reverse the order of the columns.",
     has_columns, [](Session& s) { flip_view(s, false); }},
    {"Tensor", "Slice to selection", ImGuiKey_S, "Keep only the selection. Shift-drag to select.",
     [](const Session& s) { return s.viewer().targets_selection(); }, slice_to_selection},
    {"Tensor", "Whole tensor", ImGuiKey_Backspace, "Drop every slice, transpose and reshape.",
     [](const Session& s) { return has_tensor(s) && !s.workspace.current().state().view.text().empty(); },
     [](Session& s) {
       const View whole(s.workspace.current().state().whole.layout.shape);
       change_view(s, [&](View& view) { view = whole; }, "Whole tensor");
     }},
    separated({"Tensor", "Stored or decoded", ImGuiKey_Q, "Switch between a quantized weight's codes and its values.",
     [](const Session& s) { return has_tensor(s) && document(s)->counterpart(s.workspace.current().index()); },
     show_counterpart}),
    {"Tensor", "Next complex part", ImGuiKey_Z, "Step through magnitude, phase, real part and imaginary part.",
     [](const Session& s) { return has_tensor(s) && is_complex(s.workspace.current().state().whole.dtype); }, [](Session& s) { change_display(s, next_part); }},
    separated(switch_action("Tensor", "Drag to select", ImGuiKey_D, "Dragging selects instead of panning. Shift reverses it.", &Preferences::drag_selects)),
    {"Tensor", "Select shown", kCtrl | ImGuiKey_A, "Select the slice that is shown.", has_elements, select_shown},
    {"Tensor", "Clear selection", ImGuiKey_Escape, "Select nothing.",
     [](const Session& s) { return s.viewer().selection().has_value(); }, [](Session& s) { s.viewer().selection().reset(); }},
    separated(offered(Action::kOnTensor, {"Tensor", "Show in a new pane", ImGuiKey_Backslash, "Split the view, to look at up to four tensors side by side.",
     [](const Session& s) { return !subject_of(s).tensors.empty() && s.panes.count() < Panes::kMost; },
     [](Session& s) { s.panes.split({subject_of(s).document, subject_of(s).tensors.front()}); }})),
    {"Tensor", "Next pane", ImGuiKey_GraveAccent, "Move the focus. The list and the inspector act on the pane that has it.",
     is_split, [](Session& s) { s.panes.set_focus((s.panes.focus() + 1) % s.panes.count()); }},
    offered(Action::kOnPicture, {"Tensor", "Close pane", kShift | ImGuiKey_Backslash, "Close the pane in focus.", is_split, [](Session& s) { s.panes.close(s.panes.focus()); }}),
    offered(Action::kOnPicture, {"Tensor", "Link cameras", 0, "Pan and zoom all the panes together.",
     is_split, [](Session& s) { s.panes.link_cameras(!s.panes.links_cameras()); }, [](const Session& s) { return s.panes.links_cameras(); }}),
    offered(Action::kOnPicture, {"Tensor", "Link ranges", 0, "Give all the panes one colour range.",
     is_split, [](Session& s) { toggle(s.panes.links_ranges); }, [](const Session& s) { return s.panes.links_ranges; }}),
    offered(Action::kOnPicture, {"Edit", "Pin a note…", kShift | ImGuiKey_N, "Write on the selected cell, or the one under the pointer.",
     [](const Session& s) { return chosen_cell(s).has_value(); }, [](Session& s) { s.requests.dialog = make_note_dialog(s, *chosen_cell(s)); }}),

    offered(Action::kOnPicture, {"View", "Plot this row", ImGuiKey_Comma, "Select the row of the chosen cell, and draw it as a line.",
     can_plot_line, [](Session& s) { plot_line(s, s.viewer().axes().column_axis); }}),
    offered(Action::kOnPicture, {"View", "Plot this column", kShift | ImGuiKey_Comma, "Select the column of the chosen cell, and draw it as a line.",
     can_plot_line, [](Session& s) { plot_line(s, s.viewer().axes().row_axis); }}),

    {"Go", "Go to index…", ImGuiKey_G, "Zoom to an element, or to a token's row.",
     has_elements, [](Session& s) { s.requests.dialog = make_go_to_dialog(); }},
    {"Go", "Go to maximum", ImGuiKey_M, "Zoom to the greatest finite value.",
     has_elements, [](Session& s) { go_to(s, Destination::greatest); }},
    {"Go", "Go to minimum", kShift | ImGuiKey_M, "Zoom to the least finite value.",
     has_elements, [](Session& s) { go_to(s, Destination::least); }},
    {"Go", "Next NaN", ImGuiKey_N, "Zoom to the next NaN.",
     has_elements, [](Session& s) { go_to(s, Destination::next_nan); }},
    {"Go", "Next infinity", ImGuiKey_I, "Zoom to the next infinity.",
     has_elements, [](Session& s) { go_to(s, Destination::next_infinity); }},
    {"Go", "Next note", kCtrl | kShift | ImGuiKey_N, "Zoom to the document's next note.",
     [](const Session& s) { return has_tensor(s) && !document(s)->notes().empty(); }, go_to_next_note},
    separated({"Go", "Next tensor", ImGuiKey_DownArrow, "Show the next tensor that passes the filter.",
     has_tensor, [](Session& s) { step_tensor(s, 1); }}),
    {"Go", "Previous tensor", ImGuiKey_UpArrow, "Show the previous tensor that passes the filter.",
     has_tensor, [](Session& s) { step_tensor(s, -1); }},
    {"Go", "Next slice", ImGuiKey_RightArrow, "Step along an axis that is not shown.",
     has_elements, [](Session& s) { step_scrub(s, 1); }},
    {"Go", "Previous slice", ImGuiKey_LeftArrow, "Step back along an axis that is not shown.",
     has_elements, [](Session& s) { step_scrub(s, -1); }},
    {"Go", "Filter tensors", ImGuiKey_Slash, "List only the tensors whose names have all these words.",
     has_document, [](Session& s) { s.preferences.show_tree = true; s.requests.field = "Filter"; }},

    {"View", "Fit", ImGuiKey_F, "Show the whole view.", has_elements, [](Session& s) { s.viewer().camera().fit(); }},
    {"View", "Square cells", kShift | ImGuiKey_F, "Fit with square cells, or stretch to fill the pane.",
     has_elements,
     [](Session& s) { s.viewer().camera().fit(s.viewer().camera().has_square_cells() ? Camera::Fit::stretch : Camera::Fit::square); },
     [](const Session& s) { return has_elements(s) && s.viewer().camera().has_square_cells(); }},
    {"View", "Zoom in", ImGuiKey_Equal, "Zoom in.", has_elements, [](Session& s) { zoom_centre(s, 1.5); }},
    {"View", "Zoom out", ImGuiKey_Minus, "Zoom out.", has_elements, [](Session& s) { zoom_centre(s, 1 / 1.5); }},
    {"View", "Zoom to values", ImGuiKey_1, "Zoom in until cells show their digits.", has_elements, zoom_to_values},
    separated({"View", "Refit range", ImGuiKey_A, "Let the colour range follow the values again.",
     [](const Session& s) { return s.viewer().hold() != Hold::none; }, [](Session& s) { s.viewer().set_hold(Hold::none); }}),
    {"View", "Lock range", ImGuiKey_L, "Keep this colour range for every tensor.",
     has_colors, [](Session& s) { s.viewer().set_hold(s.viewer().hold() == Hold::locked ? Hold::none : Hold::locked); },
     [](const Session& s) { return s.viewer().hold() == Hold::locked; }},
    {"View", "Symlog", ImGuiKey_Y, "Logarithmic colours for both signs, linear near zero.",
     nullptr, [](Session& s) { change_display(s, [](DisplaySettings& display) { toggle(display.symlog); }); },
     [](const Session& s) { return s.viewer().display().symlog; }},
    {"View", "Next colour map", ImGuiKey_C, "Step through the colour maps.",
     nullptr, [](Session& s) { change_display(s, next_colormap); }},
    {"View", "Next summary", ImGuiKey_U, "Step through the ways that a pixel sums up its elements.",
     nullptr, [](Session& s) { change_display(s, next_summary); }},
    switch_action("View", "Ring outliers", ImGuiKey_O, "Draw a ring round each lone NaN, infinity and spike.", &Preferences::show_landmarks),
    switch_action("View", "Block borders", ImGuiKey_B, "Draw lines between a quantized tensor's blocks.", &Preferences::show_block_borders),
    switch_action("View", "Line plot", ImGuiKey_P, "Plot a vector, or a selected row or column, as a line too.", &Preferences::show_line_plot),
    separated(switch_action("View", "Profiles", ImGuiKey_K, "Plot each row's and column's RMS beside the heatmap.", &Preferences::show_profiles)),
    {"View", "Sort rows", kShift | ImGuiKey_K, "Draw the rows from the largest norm to the smallest. No data moves.",
     nullptr, [](Session& s) { toggle(s.viewer().sorts(true)); }, [](const Session& s) { return s.viewer().sorts(true); }},
    {"View", "Sort columns", kCtrl | ImGuiKey_K, "Draw the columns from the largest norm to the smallest. No data moves.",
     nullptr, [](Session& s) { toggle(s.viewer().sorts(false)); }, [](const Session& s) { return s.viewer().sorts(false); }},
    switch_action("View", "Head borders", kShift | ImGuiKey_H, "Draw lines between the heads of an attention weight.", &Preferences::show_head_borders),
    separated(switch_action("View", "Tensor list", ImGuiKey_F2, "Show or hide the left pane.", &Preferences::show_tree)),
    switch_action("View", "Inspector", ImGuiKey_F3, "Show or hide the right pane.", &Preferences::show_inspector),
    {"View", "Light theme", ImGuiKey_F4, "Switch between the dark and light themes.",
     nullptr, [](Session& s) { change_display(s, [](DisplaySettings& display) { toggle(display.dark_background); }); },
     [](const Session& s) { return !s.viewer().display().dark_background; }},
    {"View", "Dismiss errors", ImGuiKey_Escape, "Clear the messages at the bottom of the window.",
     [](const Session& s) { return s.jobs.shows_error(); }, [](Session& s) { s.jobs.notices().clear(); }},
    {"View", "Larger text", kCtrl | ImGuiKey_Equal, "Enlarge the interface.",
     nullptr, [](Session& s) { scale_interface(s, 0.125F); }},
    {"View", "Smaller text", kCtrl | ImGuiKey_Minus, "Shrink the interface.",
     nullptr, [](Session& s) { scale_interface(s, -0.125F); }},
  };
}
// clang-format on

constexpr auto kKeptSwitches = std::to_array<std::pair<const char*, bool Preferences::*>>(
    {{"profiles", &Preferences::show_profiles}, {"head_borders", &Preferences::show_head_borders}});

void record_look(const Session& session, SavedWorkspace& workspace) {
  session.panes.record(workspace);
  for (const auto& [key, flag] : kKeptSwitches) workspace.screen[key] = session.preferences.*flag;
  workspace.screen.update(
      {{"tab", session.preferences.tab}, {"filter", session.filter}, {"head_size", session.preferences.head_size}});
}

void restore_look(Session& session, const SavedWorkspace& workspace) {
  session.panes.restore(workspace);
  for (const auto& [key, flag] : kKeptSwitches) session.preferences.*flag = workspace.screen.value(key, false);
  session.preferences.head_size = std::max<int64_t>(workspace.screen.value("head_size", int64_t{0}), 0);
  session.filter = workspace.screen.value("filter", "");
  const auto tab = std::ranges::find(all_tabs(), workspace.screen.value("tab", ""), &Tab::name);
  session.preferences.tab = tab == all_tabs().end() ? "" : tab->name;
}

}  // namespace

Feature look_feature() {
  return {.actions = look_actions(),
          .sections = {{"Statistics", 10, make_statistics_panel},
                       {"Display", 30, make_display_panel},
                       {"Layout", 50, make_layout_panel}},
          .install = [](Session& session) { session.add<TokenLabels>(session.queues.folders); },
          .record = record_look,
          .restore = restore_look};
}

}  // namespace tensorloupe::ui
