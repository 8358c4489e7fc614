#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/reading_fields.h"
#include "ui/dialogs/tensor_form.h"
#include "ui/kit/widgets.h"
#include "ui/memory_commands.h"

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
      const Reinterpreted outcome = reinterpreted(tensor(), fields_.reading());
      const LazyTensor& result = outcome.tensor;
      const std::string label = "Reinterpret as " + tensor_text(result);
      if (!as_alias_) {
        reinterpret_tensor(session, outcome, label);
        return;
      }
      if (result.storage != tensor().storage)
        fail("Packed or unaligned elements need a copy, so they cannot be an alias.");
      add_tensor(session, unused_name(session, fmt("{}_{}", handle().name(), dtype_name(result.dtype))), result, label);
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
