#include "ui/commands.h"
#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/tensor_form.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {
namespace {

class FillDialog final : public TensorForm {
 public:
  explicit FillDialog(const Session& session)
      : TensorForm(session, session.viewer.targets_selection() ? "Fill the selection" : "Fill the view", 420),
        count_(element_count(session.viewer.target().shape())) {}

  void draw(Session& session) override {
    ImGui::SetNextItemWidth(-FLT_MIN);
    focus_next();
    text_field("Value", text_, "", Font::number, ImGuiInputTextFlags_AutoSelectAll);
    wrapped_text(
        fmt("A value of type {}, or its bits as 0x…, for {}.", dtype_name(tensor().dtype), counted(count_, "element")),
        colors().faint, Font::small);
    draw_tensor_buttons(session, "Fill", [&] { fill_target(session, text_); });
  }

 private:
  int64_t count_;
  std::string text_ = "0";
};

}  // namespace

std::unique_ptr<Dialog> make_fill_dialog(const Session& session) { return std::make_unique<FillDialog>(session); }

}  // namespace tensorloupe::ui
