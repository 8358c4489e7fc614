#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/commands.h"
#include "ui/state/form.h"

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
    draw_init_controls(session.get<InitSettings>());
    draw_buttons("Create", [&] {
      const Shape shape = parse_shape(shape_);
      const auto [initializer, seed] = session.get<InitSettings>();
      session.workspace.add(
          FromInitializer{std::string(dtype_name(dtype_.value_or(DType::f32))), shape, order_, initializer, seed},
          "Untitled " + shape_text(shape));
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
