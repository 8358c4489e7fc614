#include "ui/actions.h"

#include <algorithm>
#include <vector>

#include "core/base/text.h"
#include "core/compute/summarize.h"
#include "core/formats/tcnn/initialize.h"
#include "core/viewing/snippets.h"
#include "ui/commands.h"
#include "ui/debug_commands.h"
#include "ui/dialogs/dialogs.h"
#include "ui/memory_commands.h"

namespace tensorloupe::ui {
namespace {

constexpr ImGuiKeyChord kCtrl = ImGuiMod_Ctrl;
constexpr ImGuiKeyChord kShift = ImGuiMod_Shift;
using Hold = Viewer::Hold;

const std::shared_ptr<Document>& document(const Session& s) { return s.workspace.current().document; }

bool has_document(const Session& s) { return document(s) != nullptr; }
bool has_tensor(const Session& s) { return static_cast<bool>(s.workspace.current()); }
bool has_elements(const Session& s) { return has_tensor(s) && s.viewer.plane().rows() > 0; }
bool has_rows(const Session& s) { return has_tensor(s) && s.viewer.axes().row_axis >= 0; }
bool has_columns(const Session& s) { return has_tensor(s) && s.viewer.axes().column_axis >= 0; }
int whole_rank(const Session& s) { return has_tensor(s) ? s.workspace.current().state().whole.layout.rank() : 0; }
DType whole_type(const Session& s) { return has_tensor(s) ? s.workspace.current().state().whole.dtype : DType::f32; }
// The elements of a block type cannot be moved one by one.
bool can_be_rearranged(const Session& s) {
  return is_editable(s) && whole_rank(s) > 0 && !is_block_type(whole_type(s));
}
bool has_layers(const Session& s) { return has_document(s) && tcnn::has_layers(document(s)->file()); }
bool can_make_contiguous(const Session& s) {
  if (!is_editable(s) || is_block_type(whole_type(s))) return false;
  const TensorState& state = s.workspace.current().state();
  return !state.view.text().empty() || !state.whole.layout.is_dense(Order::row_major) ||
         state.whole.byte_reach().length() != state.whole.storage->bytes();
}
bool has_colors(const Session& s) { return has_tensor(s) && s.viewer.coloring(); }
bool has_cell(const Session& s) {
  return s.frame.hovered || (s.viewer.selection && s.viewer.selection->is_one_element());
}

void toggle(bool& flag) { flag = !flag; }

void zoom_centre(Session& s, double factor) {
  Camera& camera = s.viewer.camera;
  camera.zoom(factor, camera.x().pixels / 2.0, camera.y().pixels / 2.0);
}

void edit_cell(Session& s) {
  const std::optional<Selection>& selection = s.viewer.selection;
  s.next_dialog = make_cell_dialog(
      s, selection && selection->is_one_element() ? selection->first : s.frame.hovered.value_or(Index()));
}

bool has_table_file(const Session& s) {
  if (!has_document(s) || document(s)->path().empty()) return false;
  const std::string& format = document(s)->file().format;
  return format == "csv" || format == "tsv" || format == "text";
}

void read_table_again(Session& s) {
  s.next_dialog = make_table_dialog("", [&workspace = s.workspace, path = document(s)->path()](
                                            const TableDialect& dialect) { workspace.open(path, {.table = dialect}); });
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

void toggle_metadata(Session& s) {
  toggle_drawer(s, Drawer::metadata);
  if (s.preferences.drawer == Drawer::metadata) s.wanted_focus = Focus::metadata;
}

void copy_text(Session& s, const std::string& text) {
  ImGui::SetClipboardText(text.c_str());
  const std::string_view lines = trimmed(text);
  s.jobs.notify(fmt("Copied: {}", lines.substr(lines.rfind('\n') + 1)));
}

void scale_interface(Session& s, float change) {
  s.preferences.zoom = std::clamp(s.preferences.zoom + change, 0.75F, 2.5F);
}

Action separated(Action action) {
  action.starts_group = true;
  return action;
}

// clang-format off
std::vector<Action> changing_actions() {
  return {
    {"File", "Open…", kCtrl | ImGuiKey_O, "Open a file, a model's folder, or a model in the Hugging Face cache.",
     nullptr, [](Session& s) { s.next_dialog = make_open_dialog(s); }},
    {"File", "Open raw data…", kCtrl | kShift | ImGuiKey_O, "Read any file as bare elements, with a live preview.",
     nullptr, [](Session& s) { s.next_dialog = make_open_dialog(s, OpenFor::raw_data); }},
    {"File", "Read the table again…", 0, "Choose its separator, decimal mark and header rows.", has_table_file, read_table_again},
    {"File", "Cut into layers…", kCtrl | ImGuiKey_L, "Show a tiny-cuda-nn file's layers and grid levels, by its config.",
     [](const Session& s) { return has_document(s) && document(s)->file().trainer; },
     [](Session& s) { s.next_dialog = make_layers_dialog(s); }},
    {"File", "New tensor…", kCtrl | ImGuiKey_N, "Make a tensor from a shape and an initializer.",
     nullptr, [](Session& s) { s.next_dialog = make_new_tensor_dialog(); }},
    separated({"File", "Save", kCtrl | ImGuiKey_S, "Write the document's edits to its file.",
     has_document, [](Session& s) { save_document(s, document(s)); }}),
    {"File", "Save as…", kCtrl | kShift | ImGuiKey_S, "Save the view, the tensor or the document, in any format.",
     has_document, [](Session& s) { s.next_dialog = make_save_dialog(s, document(s), {}); }},
    {"File", "Export figure…", kCtrl | ImGuiKey_E, "Save the view as a PNG with axes and a colour bar.",
     has_elements, [](Session& s) { s.next_dialog = make_export_dialog(s); }},
    separated({"File", "Close", kCtrl | ImGuiKey_W, "Close the document.",
     has_document, [](Session& s) { close_document(s, document(s)); }}),
    {"File", "Quit", kCtrl | ImGuiKey_Q, "Close the window.", nullptr, request_quit},

    {"Edit", "Undo", kCtrl | ImGuiKey_Z, "Undo the last edit or change of view.",
     [](const Session& s) { return has_document(s) && document(s)->steps_done() > 0; },
     [](Session& s) { step_history(s, document(s)->steps_done() - 1); }},
    {"Edit", "Redo", kCtrl | kShift | ImGuiKey_Z, "Redo what was undone.",
     [](const Session& s) { return has_document(s) && document(s)->steps_done() < document(s)->history().size(); },
     [](Session& s) { step_history(s, document(s)->steps_done() + 1); }},
    separated({"Edit", "Re-initialize", ImGuiKey_R, "Fill the selection, or else the view, with the chosen initializer.",
     has_elements, [](Session& s) { reinitialize(s); }}),
    {"Edit", "Next seed", kShift | ImGuiKey_R, "Re-initialize with the next seed.",
     has_elements, [](Session& s) { ++s.init.seed; reinitialize(s, RangeAfter::refit_then_hold); }},
    {"Edit", "Re-initialize network", kCtrl | kShift | ImGuiKey_R,
     "Give every layer the values that tiny-cuda-nn's Trainer would for this seed.", has_layers, reinitialize_network},
    {"Edit", "Fill…", kShift | ImGuiKey_Enter, "Set the selection, or else the view, to one value.",
     has_elements, [](Session& s) { s.next_dialog = make_fill_dialog(s); }},
    {"Edit", "Set value…", ImGuiKey_Enter, "Type a value into the selected cell, or the one under the pointer.",
     has_cell, edit_cell},
    {"Edit", "Copy readout", kCtrl | ImGuiKey_C, "Copy the index, value, bits and offset under the pointer.",
     [](const Session& s) { return !s.frame.hover_text.empty(); },
     [](Session& s) { ImGui::SetClipboardText(s.frame.hover_text.c_str()); }},
    {"Edit", "Copy as command", kCtrl | kShift | ImGuiKey_C, "Copy the command line that reopens this view.",
     has_tensor, [](Session& s) { copy_text(s, command_to_reopen(s.viewer)); }},
    {"Edit", "Copy as Python", kCtrl | kShift | ImGuiKey_P, "Copy the selection, or else the view, as a NumPy slice.",
     has_tensor, [](Session& s) { copy_text(s, python_for_slice(s.viewer)); }},
    {"Edit", "Paste a matrix", kCtrl | ImGuiKey_V, "Open cells from a spreadsheet, or an array that NumPy or PyTorch printed.",
     nullptr, paste},

    {"Tensor", "Type a view", ImGuiKey_E, "Slice, permute or reshape with a NumPy expression.",
     has_tensor, [](Session& s) { s.wanted_focus = Focus::expression; }},
    {"Tensor", "Transpose", ImGuiKey_T, "Swap rows and columns. No data moves.", has_rows, transpose_view},
    {"Tensor", "Flip rows", ImGuiKey_V, "Reverse the order of the rows.",
     has_rows, [](Session& s) { flip_view(s, true); }},
    {"Tensor", "Flip columns", ImGuiKey_H, "Reverse the order of the columns.",
     has_columns, [](Session& s) { flip_view(s, false); }},
    {"Tensor", "Slice to selection", ImGuiKey_S, "Keep only the selection. Shift-drag to select.",
     [](const Session& s) { return s.viewer.targets_selection(); }, slice_to_selection},
    {"Tensor", "Whole tensor", ImGuiKey_Backspace, "Drop every slice, transpose and reshape.",
     [](const Session& s) { return has_tensor(s) && !s.workspace.current().state().view.text().empty(); },
     [](Session& s) {
       const View whole(s.workspace.current().state().whole.layout.shape);
       change_view(s, [&](View& view) { view = whole; }, "Whole tensor");
     }},
    separated({"Tensor", "Stored or decoded", ImGuiKey_Q, "Switch between a quantized weight's codes and its values.",
     [](const Session& s) { return has_tensor(s) && document(s)->counterpart(s.workspace.current().index); },
     show_counterpart}),
    {"Tensor", "Next complex part", ImGuiKey_Z, "Step through magnitude, phase, real part and imaginary part.",
     [](const Session& s) { return is_complex(whole_type(s)); }, [](Session& s) { change_display(s, next_part); }},
    separated({"Tensor", "Drag to select", ImGuiKey_D, "Dragging selects instead of panning. Shift reverses it.",
     nullptr, [](Session& s) { toggle(s.preferences.drag_selects); },
     [](const Session& s) { return s.preferences.drag_selects; }}),
    {"Tensor", "Select shown", kCtrl | ImGuiKey_A, "Select the slice that is shown.", has_elements, select_shown},
    {"Tensor", "Clear selection", ImGuiKey_Escape, "Select nothing.",
     [](const Session& s) { return s.viewer.selection.has_value(); }, [](Session& s) { s.viewer.selection.reset(); }},

    {"Memory", "Resize…", kCtrl | ImGuiKey_R, "Change the shape, keeping the elements that are still inside.",
     can_be_rearranged, [](Session& s) { s.next_dialog = make_resize_dialog(s); }},
    {"Memory", "Append…", kShift | ImGuiKey_A, "Add values or another tensor to the end of an axis.",
     can_be_rearranged, [](Session& s) { s.next_dialog = make_append_dialog(s); }},
    {"Memory", "Cast…", kShift | ImGuiKey_T, "Convert the values to another type.",
     is_editable, [](Session& s) { s.next_dialog = make_cast_dialog(s); }},
    {"Memory", "Reinterpret…", kShift | ImGuiKey_I, "Read the same bytes with another type, shape, strides or offset.",
     is_editable, [](Session& s) { s.next_dialog = make_reinterpret_dialog(s); }},
    separated({"Memory", "Change layout…", kShift | ImGuiKey_L, "Store it row- or column-major, with any pitch.",
     [](const Session& s) { return whole_rank(s) > 1 && can_be_rearranged(s); },
     [](Session& s) { s.next_dialog = make_layout_dialog(s); }}),
    {"Memory", "Make contiguous", kShift | ImGuiKey_C, "Copy the view into row-major memory. The copy becomes the tensor.",
     can_make_contiguous, make_contiguous},
    separated({"Memory", "Add an alias", kShift | ImGuiKey_D, "List the selection, or else the view, as a tensor that shares this memory.",
     has_tensor, alias_target}),
    {"Memory", "Pack…", kShift | ImGuiKey_P, "Move tensors into one allocation, back to back.",
     [](const Session& s) { return has_tensor(s) && document(s)->file().tensors.size() > 1; },
     [](Session& s) { s.next_dialog = make_pack_dialog(s); }},
  };
}

std::vector<Action> looking_actions() {
  return {
    {"Go", "Go to index…", ImGuiKey_G, "Zoom to an element.",
     has_elements, [](Session& s) { s.next_dialog = make_go_to_dialog(); }},
    {"Go", "Go to maximum", ImGuiKey_M, "Zoom to the greatest finite value.",
     has_elements, [](Session& s) { go_to(s, Destination::greatest); }},
    {"Go", "Go to minimum", kShift | ImGuiKey_M, "Zoom to the least finite value.",
     has_elements, [](Session& s) { go_to(s, Destination::least); }},
    {"Go", "Next NaN", ImGuiKey_N, "Zoom to the next NaN.",
     has_elements, [](Session& s) { go_to(s, Destination::next_nan); }},
    {"Go", "Next infinity", ImGuiKey_I, "Zoom to the next infinity.",
     has_elements, [](Session& s) { go_to(s, Destination::next_infinity); }},
    separated({"Go", "Next tensor", ImGuiKey_DownArrow, "Show the next tensor that passes the filter.",
     has_tensor, [](Session& s) { step_tensor(s, 1); }}),
    {"Go", "Previous tensor", ImGuiKey_UpArrow, "Show the previous tensor that passes the filter.",
     has_tensor, [](Session& s) { step_tensor(s, -1); }},
    {"Go", "Next slice", ImGuiKey_RightArrow, "Step along an axis that is not shown.",
     has_elements, [](Session& s) { step_scrub(s, 1); }},
    {"Go", "Previous slice", ImGuiKey_LeftArrow, "Step back along an axis that is not shown.",
     has_elements, [](Session& s) { step_scrub(s, -1); }},
    {"Go", "Filter tensors", ImGuiKey_Slash, "List only the tensors whose names have all these words.",
     has_document, [](Session& s) { s.preferences.show_tree = true; s.wanted_focus = Focus::filter; }},

    {"View", "Fit", ImGuiKey_F, "Show the whole view.", has_elements, [](Session& s) { s.viewer.camera.fit(); }},
    {"View", "Square cells", kShift | ImGuiKey_F, "Fit with square cells, or stretch to fill the pane.",
     has_elements,
     [](Session& s) { s.viewer.camera.fit(s.viewer.camera.has_square_cells() ? Camera::Fit::stretch : Camera::Fit::square); },
     [](const Session& s) { return has_elements(s) && s.viewer.camera.has_square_cells(); }},
    {"View", "Zoom in", ImGuiKey_Equal, "Zoom in.", has_elements, [](Session& s) { zoom_centre(s, 1.5); }},
    {"View", "Zoom out", ImGuiKey_Minus, "Zoom out.", has_elements, [](Session& s) { zoom_centre(s, 1 / 1.5); }},
    {"View", "Zoom to values", ImGuiKey_1, "Zoom in until cells show their digits.", has_elements, zoom_to_values},
    separated({"View", "Refit range", ImGuiKey_A, "Let the colour range follow the values again.",
     [](const Session& s) { return s.viewer.hold() != Hold::none; }, [](Session& s) { s.viewer.set_hold(Hold::none); }}),
    {"View", "Lock range", ImGuiKey_L, "Keep this colour range for every tensor.",
     has_colors, [](Session& s) { s.viewer.set_hold(s.viewer.hold() == Hold::locked ? Hold::none : Hold::locked); },
     [](const Session& s) { return s.viewer.hold() == Hold::locked; }},
    {"View", "Symlog", ImGuiKey_Y, "Logarithmic colours for both signs, linear near zero.",
     nullptr, [](Session& s) { change_display(s, [](DisplaySettings& display) { toggle(display.symlog); }); },
     [](const Session& s) { return s.viewer.display().symlog; }},
    {"View", "Next colour map", ImGuiKey_C, "Step through the colour maps.",
     nullptr, [](Session& s) { change_display(s, next_colormap); }},
    {"View", "Next summary", ImGuiKey_U, "Step through the ways that a pixel sums up its elements.",
     nullptr, [](Session& s) { change_display(s, next_summary); }},
    {"View", "Ring outliers", ImGuiKey_O, "Draw a ring round each lone NaN, infinity and spike.",
     nullptr, [](Session& s) { toggle(s.preferences.show_landmarks); },
     [](const Session& s) { return s.preferences.show_landmarks; }},
    {"View", "Block borders", ImGuiKey_B, "Draw lines between a quantized tensor's blocks.",
     nullptr, [](Session& s) { toggle(s.preferences.show_block_borders); },
     [](const Session& s) { return s.preferences.show_block_borders; }},
    {"View", "Line plot", ImGuiKey_P, "Plot a vector as a line too.",
     nullptr, [](Session& s) { toggle(s.preferences.show_line_plot); },
     [](const Session& s) { return s.preferences.show_line_plot; }},
    separated({"View", "Profiles", ImGuiKey_K, "Plot each row's and column's RMS beside the heatmap.",
     nullptr, [](Session& s) { toggle(s.preferences.show_profiles); },
     [](const Session& s) { return s.preferences.show_profiles; }}),
    {"View", "Sort rows", kShift | ImGuiKey_K, "Draw the rows from the largest norm to the smallest. No data moves.",
     nullptr, [](Session& s) { toggle(s.viewer.sorts_rows); }, [](const Session& s) { return s.viewer.sorts_rows; }},
    {"View", "Sort columns", kCtrl | ImGuiKey_K, "Draw the columns from the largest norm to the smallest. No data moves.",
     nullptr, [](Session& s) { toggle(s.viewer.sorts_columns); }, [](const Session& s) { return s.viewer.sorts_columns; }},
    {"View", "Head borders", kShift | ImGuiKey_H, "Draw lines between the heads of an attention weight.",
     nullptr, [](Session& s) { toggle(s.preferences.show_head_borders); },
     [](const Session& s) { return s.preferences.show_head_borders; }},
    separated({"View", "Tensor list", ImGuiKey_F2, "Show or hide the left pane.",
     nullptr, [](Session& s) { toggle(s.preferences.show_tree); }, [](const Session& s) { return s.preferences.show_tree; }}),
    {"View", "Inspector", ImGuiKey_F3, "Show or hide the right pane.",
     nullptr, [](Session& s) { toggle(s.preferences.show_inspector); },
     [](const Session& s) { return s.preferences.show_inspector; }},
    {"View", "Metadata", kCtrl | ImGuiKey_M, "Show or hide the file's keys and notes, below the heatmap.",
     has_document, toggle_metadata, [](const Session& s) { return s.preferences.drawer == Drawer::metadata; }},
    {"View", "Light theme", ImGuiKey_F4, "Switch between the dark and light themes.",
     nullptr, [](Session& s) { change_display(s, [](DisplaySettings& display) { toggle(display.dark_background); }); },
     [](const Session& s) { return !s.viewer.display().dark_background; }},
    {"View", "Dismiss errors", ImGuiKey_Escape, "Clear the messages at the bottom of the window.",
     [](const Session& s) { return s.jobs.shows_error(); }, [](Session& s) { s.jobs.notices().clear(); }},
    {"View", "Larger text", kCtrl | ImGuiKey_Equal, "Enlarge the interface.",
     nullptr, [](Session& s) { scale_interface(s, 0.125F); }},
    {"View", "Smaller text", kCtrl | ImGuiKey_Minus, "Shrink the interface.",
     nullptr, [](Session& s) { scale_interface(s, -0.125F); }},

    {"Help", "Find a command…", kCtrl | ImGuiKey_P, "Run any command by typing part of its name.",
     nullptr, [](Session& s) { s.next_dialog = make_palette_dialog(); }},
    {"Help", "Keys and mouse…", ImGuiKey_F1, "List every key.",
     nullptr, [](Session& s) { s.next_dialog = make_help_dialog(); }},
  };
}
// clang-format on

}  // namespace

bool is_editable(const Session& session) {
  const TensorHandle& current = session.workspace.current();
  return current && !current.document->file().tensors[current.index].decoding &&
         current.state().whole.storage->damage() == nullptr;
}

std::span<const Action> all_actions() {
  static const std::vector<Action> actions = [] {
    std::vector<Action> all = changing_actions();
    std::ranges::copy(looking_actions(), std::back_inserter(all));
    for (const std::vector<Action>& menu : {debug_actions(), learn_actions()})
      all.insert(std::ranges::find(all, std::string_view("Help"), &Action::menu), menu.begin(), menu.end());
    return all;
  }();
  return actions;
}

}  // namespace tensorloupe::ui
