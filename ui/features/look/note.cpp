#include "ui/features/look/look.h"
#include "ui/kit/widgets.h"
#include "ui/state/tensor_form.h"

namespace tensorloupe::ui {
namespace {

class NoteDialog final : public TensorForm {
 public:
  NoteDialog(const Session& session, const Index& index)
      : TensorForm(session, fmt("Note on [{}]", join(index, ", "))), cell_(handle().state().view.source_index(index)) {
    for (const CellNote& note : handle().document->notes()) {
      if (note.tensor == handle().id && note.cell == cell_) text_ = note.text;
    }
  }

  void draw(Session& session) override {
    ImGui::SetNextItemWidth(-FLT_MIN);
    focus_next();
    text_field("Note", text_, "What to remember about this cell", Font::label, ImGuiInputTextFlags_AutoSelectAll);
    wrapped_text("A workspace keeps it; the tensor's file does not. With no text, the note goes.", colors().faint,
                 Font::small);
    draw_tensor_buttons(session, "Pin",
                        [&] { handle().document->set_note({handle().id, cell_, std::string(trimmed(text_))}); });
  }

 private:
  Index cell_;
  std::string text_;
};

}  // namespace

std::unique_ptr<Dialog> make_note_dialog(const Session& session, const Index& index) {
  return std::make_unique<NoteDialog>(session, index);
}

}  // namespace tensorloupe::ui
