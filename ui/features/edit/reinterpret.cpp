#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"
#include "ui/state/reading_fields.h"
#include "ui/state/tensor_form.h"

namespace tensorloupe::ui {
namespace {

class ReinterpretDialog final : public TensorForm {
 public:
  explicit ReinterpretDialog(Session& session)
      : TensorForm(session, "Reinterpret", 760),
        is_untyped_(handle().document->file().is_untyped && handle().document->history().empty()),
        fields_(session, is_untyped_ ? likely_dtype(tensor().storage->bytes()) : tensor().dtype,
                tensor().layout.nearest_order(),
                [this](const Reading& reading) { return reinterpreted(tensor(), reading); }) {}

  void draw(Session& session) override {
    const std::string bytes = counted(tensor().file_bytes(), "byte");
    wrapped_text(is_untyped_ ? fmt("This bare buffer does not say what its {} hold.", bytes)
                             : fmt("Reads the {} of {} in another way.", bytes, tensor_text(tensor())),
                 colors().faint);
    fields_.draw(session, [&] { focus_next(); });
    checkbox("Add it as an alias, and keep this tensor", as_alias_, "An edit through either shows in both.");
    report_problem(fields_.problem());
    draw_tensor_buttons(session, "Reinterpret", [&] {
      const DType dtype = reinterpreted(tensor(), fields_.reading()).tensor.dtype;
      const std::string alias =
          as_alias_ ? unused_name(*handle().document, fmt("{}_{}", handle().name(), dtype_name(dtype))) : "";
      apply(session, edit::Reinterpret{handle().name(), fields_.reading(), alias});
    });
  }

 private:
  bool is_untyped_;
  ReadingFields fields_;
  bool as_alias_ = false;
};

}  // namespace

std::unique_ptr<Dialog> make_reinterpret_dialog(Session& session) {
  return std::make_unique<ReinterpretDialog>(session);
}

}  // namespace tensorloupe::ui
