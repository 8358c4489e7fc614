#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/tensor_form.h"

namespace tensorloupe::ui {
namespace {

class ResizeDialog final : public RebuildForm {
 public:
  explicit ResizeDialog(const Session& session) : RebuildForm(session, "Resize", "Resize") {}

 private:
  void draw_fields(Session& /*session*/) override {
    field_label("Shape");
    focus_next();
    text_field("New shape", shape_, "64x32", Font::number, ImGuiInputTextFlags_AutoSelectAll);
    tooltip("Elements whose index is still inside keep their values.");
    field_label("Fill with");
    text_field("Fill value", fill_, "0", Font::number, ImGuiInputTextFlags_AutoSelectAll);
    tooltip("The value of the new elements.");
  }

  Edit edit() const override { return edit::Resize{handle().name(), parse_shape(shape_), fill_}; }

  std::string warning() const override {
    const int64_t dropped = tensor().layout.count() - common_corner(tensor().layout, parse_shape(shape_)).count();
    return dropped > 0 ? fmt("This drops {}.", counted(dropped, "element")) : "";
  }

  std::string shape_ = join(tensor().layout.shape, "x");
  std::string fill_;
};

}  // namespace

std::unique_ptr<Dialog> make_resize_dialog(const Session& session) { return std::make_unique<ResizeDialog>(session); }

}  // namespace tensorloupe::ui
