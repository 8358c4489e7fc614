#include "core/base/portable.h"
#include "ui/features/edit/edit.h"
#include "ui/kit/widgets.h"
#include "ui/state/tensor_form.h"

namespace tensorloupe::ui {
namespace {

class LayoutDialog final : public RebuildForm {
 public:
  explicit LayoutDialog(const Session& session) : RebuildForm(session, "Change layout", "Change") {
    if (const std::optional<int64_t> pitch = pitch_of(tensor().layout)) pitch_ = std::to_string(*pitch);
  }

 private:
  int64_t line_length() const {
    const Shape& shape = tensor().layout.shape;
    return order_ == Order::row_major ? shape.back() : shape.front();
  }

  void draw_fields(Session& /*session*/) override {
    order_buttons(order_);
    field_label("Pitch");
    ImGui::SetNextItemWidth(ImGui::GetContentRegionAvail().x - dp(156));
    focus_next();
    text_field("New pitch", pitch_, std::to_string(line_length()).c_str(), Font::number,
               ImGuiInputTextFlags_AutoSelectAll);
    tooltip(fmt("Elements from the start of one {} to the next.", order_ == Order::row_major ? "row" : "column"));
    unit_label("elements");
    ImGui::SameLine();
    if (button("Align to 128 bytes", "Start every line on a GPU cache line.", {}, Emphasis::plain, -FLT_MIN)) {
      const int64_t per_cache_line = 128 / element_size(tensor().dtype);
      pitch_ = std::to_string(divide_up(line_length(), per_cache_line) * per_cache_line);
    }
  }

  Edit edit() const override {
    const std::optional<int64_t> pitch = trimmed(pitch_).empty() ? line_length() : parse_integer(trimmed(pitch_));
    if (!pitch) fail("The pitch must be a whole number of elements.");
    return edit::Relayout{handle().name(), order_, *pitch};
  }

  Order order_ = tensor().layout.nearest_order();
  std::string pitch_;
};

}  // namespace

std::unique_ptr<Dialog> make_layout_dialog(const Session& session) { return std::make_unique<LayoutDialog>(session); }

}  // namespace tensorloupe::ui
