#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"
#include "ui/state/tensor_form.h"

namespace tensorloupe::ui {
namespace {

class FillDialog final : public TensorForm {
 public:
  explicit FillDialog(const Session& session)
      : TensorForm(session, session.viewer().targets_selection() ? "Fill the selection" : "Fill the view", 420),
        count_(element_count(session.viewer().target().shape())) {}

  void draw(Session& session) override {
    ImGui::SetNextItemWidth(-FLT_MIN);
    focus_next();
    text_field("Value", text_, "", Font::number, ImGuiInputTextFlags_AutoSelectAll);
    wrapped_text(
        fmt("A value of type {}, or its bits as 0x…, for {}.", dtype_name(tensor().dtype), counted(count_, "element")),
        colors().faint, Font::small);
    draw_tensor_buttons(session, "Fill",
                        [&] { apply(session, edit::Fill{handle().name(), session.viewer().target().text(), text_}); });
  }

 private:
  int64_t count_;
  std::string text_ = "0";
};

}  // namespace

std::unique_ptr<Dialog> make_fill_dialog(const Session& session) { return std::make_unique<FillDialog>(session); }

}  // namespace tensorloupe::ui
