#include "core/store/rebuilds.h"
#include "ui/dialogs/dialogs.h"
#include "ui/dialogs/tensor_form.h"
#include "ui/kit/widgets.h"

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

  Outcome outcome() const override {
    const Shape shape = parse_shape(shape_);
    const Element fill = trimmed(fill_).empty() ? Element{tensor().dtype, 0} : parse_element(tensor().dtype, fill_);
    const LazyTensor result = resized(tensor(), shape, fill);
    const int64_t dropped = tensor().layout.count() - common_corner(tensor().layout, shape).count();
    return {result, "Resize to " + shape_text(shape),
            dropped > 0 ? fmt("This drops {}.", counted(dropped, "element")) : ""};
  }

  std::string shape_ = join(tensor().layout.shape, "x");
  std::string fill_;
};

}  // namespace

std::unique_ptr<Dialog> make_resize_dialog(const Session& session) { return std::make_unique<ResizeDialog>(session); }

}  // namespace tensorloupe::ui
