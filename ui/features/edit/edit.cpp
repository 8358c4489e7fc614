#include "ui/features/edit/edit.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/tcnn/initialize.h"
#include "core/tensor/block_types.h"
#include "ui/state/commands.h"

namespace tensorloupe::ui {
namespace {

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
bool has_subject(const Session& s) { return !subject_of(s).tensors.empty(); }

void reinitialize_network(Session& session) {
  apply(session, edit::InitializeNetwork{session.get<InitSettings>().seed});
  if (const std::string note = tcnn::stale_state_note(document(session)->file()); !note.empty())
    session.jobs.notify(note);
}

void make_contiguous(Session& session) {
  const TensorHandle tensor = session.workspace.current();
  const int64_t dropped = tensor.state().whole.layout.count() - tensor.state().shown.layout.count();
  apply(session, edit::MakeContiguous{tensor.name(), tensor.state().view.text()});
  if (dropped > 0)
    session.jobs.notify(
        fmt("The tensor is now just the view. Undo brings back the other {}.", counted(dropped, "element")));
}

void alias_target(Session& session) {
  const TensorHandle source = session.workspace.current();
  apply(session, edit::Alias{source.name(), session.viewer().target().text(),
                             unused_name(*source.document, source.name() + "_alias")});
}

void delete_subject(Session& session) {
  const auto [owner, tensors, group] = subject_of(session);
  edit::Delete deletion;
  for (const size_t index : tensors) deletion.tensors.push_back(owner->file().tensors[index].name);
  const int64_t before = std::ssize(owner->file().tensors);
  session.workspace.apply(owner, deletion);
  // Undo goes to the current document.
  if (document(session) != owner)
    session.workspace.select({owner, std::min(tensors.front(), owner->file().tensors.size() - 1)});
  session.jobs.notify(fmt("Deleted {}. {} brings it back; the file is unchanged until you save.",
                          before - std::ssize(owner->file().tensors) == 1
                              ? printable(deletion.tensors.front())
                              : counted(before - std::ssize(owner->file().tensors), "tensor"),
                          key_for("Undo")));
}

// clang-format off
std::vector<Action> edit_actions() {
  constexpr uint8_t kOnRows = Action::kOnTensor | Action::kOnGroup;
  return {
    {"File", "New tensor…", kCtrl | ImGuiKey_N, "Make a tensor from a shape and an initializer.",
     nullptr, [](Session& s) { s.requests.dialog = make_new_tensor_dialog(); }},

    {"Edit", "Undo", kCtrl | ImGuiKey_Z, "Undo the last edit or change of view.",
     [](const Session& s) { return has_document(s) && document(s)->steps_done() > 0; },
     [](Session& s) { step_history(s, document(s)->steps_done() - 1); }},
    {"Edit", "Redo", kCtrl | kShift | ImGuiKey_Z, "Redo what was undone.",
     [](const Session& s) { return has_document(s) && document(s)->steps_done() < document(s)->history().size(); },
     [](Session& s) { step_history(s, document(s)->steps_done() + 1); }},
    separated({"Edit", "Re-initialize", ImGuiKey_R, "Fill the selection, or else the view, with the chosen initializer.",
     has_elements, [](Session& s) { reinitialize(s); }}),
    {"Edit", "Next seed", kShift | ImGuiKey_R, "Re-initialize with the next seed.",
     has_elements, [](Session& s) { ++s.get<InitSettings>().seed; reinitialize(s, RangeAfter::refit_then_hold); }},
    {"Edit", "Re-initialize network", kCtrl | kShift | ImGuiKey_R,
     "Give every layer the values that tiny-cuda-nn's Trainer would for this seed.", has_layers, reinitialize_network},
    {"Edit", "Fill…", kShift | ImGuiKey_Enter, "Set the selection, or else the view, to one value.",
     has_elements, [](Session& s) { s.requests.dialog = make_fill_dialog(s); }},
    offered(Action::kOnPicture, {"Edit", "Set value…", ImGuiKey_Enter, "Type a value into the selected cell, or the one under the pointer.",
     [](const Session& s) { return chosen_cell(s).has_value(); }, [](Session& s) { s.requests.dialog = make_cell_dialog(s, *chosen_cell(s)); }}),
    separated(offered(kOnRows, {"Edit", "Rename…", kShift | ImGuiKey_F2, "Rename a tensor, a group, or all that match a pattern.",
     has_subject, [](Session& s) { s.requests.dialog = make_rename_dialog(s); }})),
    offered(Action::kOnTensor, {"Edit", "Copy into…", 0, "Add this tensor to an open file, under any name.",
     has_subject, [](Session& s) { s.requests.dialog = make_copy_dialog(s); }}),
    offered(kOnRows, {"Edit", "Delete", ImGuiKey_Delete, "Take the tensor out of its document, with any scales that only it needs.", has_subject, delete_subject}),

    {"Memory", "Resize…", kCtrl | ImGuiKey_R, "Change the shape, keeping the elements that are still inside.",
     can_be_rearranged, [](Session& s) { s.requests.dialog = make_resize_dialog(s); }},
    {"Memory", "Append…", kShift | ImGuiKey_A, "Add values or another tensor to the end of an axis.",
     can_be_rearranged, [](Session& s) { s.requests.dialog = make_append_dialog(s); }},
    {"Memory", "Cast…", kShift | ImGuiKey_T, "Convert the values to another type.",
     is_editable, [](Session& s) { s.requests.dialog = make_cast_dialog(s); }},
    {"Memory", "Reinterpret…", kShift | ImGuiKey_I, "Read the same bytes with another type, shape, strides or offset.",
     is_editable, [](Session& s) { s.requests.dialog = make_reinterpret_dialog(s); }},
    separated({"Memory", "Change layout…", kShift | ImGuiKey_L, "Store it row- or column-major, with any pitch.",
     [](const Session& s) { return whole_rank(s) > 1 && can_be_rearranged(s); },
     [](Session& s) { s.requests.dialog = make_layout_dialog(s); }}),
    {"Memory", "Make contiguous", kShift | ImGuiKey_C, "Copy the view into row-major memory. The copy becomes the tensor.",
     can_make_contiguous, make_contiguous},
    separated({"Memory", "Add an alias", kShift | ImGuiKey_D, "List the selection, or else the view, as a tensor that shares this memory.",
     has_tensor, alias_target}),
    {"Memory", "Pack…", kShift | ImGuiKey_P, "Move tensors into one allocation, back to back.",
     [](const Session& s) { return has_tensor(s) && document(s)->file().tensors.size() > 1; },
     [](Session& s) { s.requests.dialog = make_pack_dialog(s); }},
  };
}
// clang-format on

}  // namespace

void reinitialize(Session& session, RangeAfter range, uint64_t gesture) {
  const auto [initializer, seed] = session.get<InitSettings>();
  Viewer& viewer = session.viewer();
  const LazyTensor before = viewer.drawn();
  session.workspace.apply(document(session),
                          edit::Initialize{viewer.tensor().name(), viewer.target().text(), initializer, seed}, gesture);
  if (range == RangeAfter::refit) viewer.release_range();
  if (viewer.hold() != Viewer::Hold::none) return;
  if (range == RangeAfter::hold) viewer.set_hold(Viewer::Hold::held);
  if (range == RangeAfter::refit_then_hold) viewer.hold_once_refitted(before);
}

void step_history(Session& session, size_t steps_done) {
  session.workspace.travel_to(steps_done);
  session.viewer().release_range();
}

std::string unused_name(const Document& document, const std::string& stem) {
  std::string name = stem;
  for (int number = 2; std::ranges::count(document.file().tensors, name, &NamedTensor::name) > 0; ++number)
    name = fmt("{}_{}", stem, number);
  return name;
}

Feature edit_feature() {
  return {.actions = edit_actions(),
          .sections = {{"Initializer", 20, make_init_panel}, {"History", 40, make_history_panel}},
          .install = [](Session& session) { session.add<InitSettings>(); }};
}

}  // namespace tensorloupe::ui
