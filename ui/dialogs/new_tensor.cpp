
#include "core/store/edits.h"
#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/form.h"
#include "ui/kit/widgets.h"
#include "ui/memory_commands.h"
#include "ui/panels/panels.h"

namespace tensorloupe::ui {
namespace {

class NewTensorDialog final : public Form {
 public:
  NewTensorDialog() : Form("New tensor", 420) {}

  void draw(Session& session) override {
    field_label("Shape");
    focus_next();
    text_field("Shape", shape_, "64x32", Font::number, ImGuiInputTextFlags_AutoSelectAll);
    tooltip("Sizes from the outermost axis in, such as 64x3x7x7.");
    dtype_dropdown(dtype_, nullptr);
    order_buttons(order_);
    draw_init_controls(session.init);
    draw_buttons("Create", [&] {
      const Shape shape = parse_shape(shape_);
      Pcg32 generator(session.init.seed);
      const LazyTensor tensor =
          new_tensor(dtype_.value_or(DType::f32), shape, order_, session.init.initializer, generator);
      check_room(session, tensor.storage->bytes());
      session.workspace.add({"new", {{"tensor", tensor}}}, {}, "Untitled " + shape_text(shape));
      return true;
    });
  }

 private:
  std::string shape_ = "64x32";
  std::optional<DType> dtype_ = DType::f32;
  Order order_ = Order::row_major;
};

}  // namespace

std::unique_ptr<Dialog> make_new_tensor_dialog() { return std::make_unique<NewTensorDialog>(); }

}  // namespace tensorloupe::ui
