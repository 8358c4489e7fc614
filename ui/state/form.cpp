#include "ui/state/form.h"

#include <array>

#include "core/compute/cpu/ggml.h"
#include "core/tensor/block_types.h"
#include "ui/kit/widgets.h"

namespace tensorloupe::ui {

void Form::draw_buttons(const char* label, const std::function<bool()>& confirm, bool confirmed_already) {
  // A failure that was a problem with the fields goes once they are mended.
  if (!last_problem_.empty() && error_ == last_problem_ && problem_ != last_problem_) error_.clear();
  last_problem_ = std::exchange(problem_, "");
  if (!last_problem_.empty() && last_problem_ != error_) {
    wrapped_text(last_problem_, colors().warning);
    log_text("dialog problem", last_problem_);
  }
  if (!error_.empty()) {
    wrapped_text(error_, colors().error);
    log_text("dialog error", error_);
  }
  ImGui::Dummy(dp(0, 6));
  ImGui::SetCursorPosX(ImGui::GetCursorPosX() + ImGui::GetContentRegionAvail().x - dp(200) -
                       ImGui::GetStyle().ItemSpacing.x);
  if (button("Cancel", "Close this without doing anything.", "Escape", Emphasis::plain, dp(100))) finished = true;
  ImGui::SameLine();
  // Not the Enter that opened the dialog.
  const bool entered = !ImGui::IsWindowAppearing() &&
                       (ImGui::IsKeyPressed(ImGuiKey_Enter, false) || ImGui::IsKeyPressed(ImGuiKey_KeypadEnter, false));
  if (!button(label, "Go ahead.", "Enter", Emphasis::primary, dp(100)) && !entered && !confirmed_already) return;
  try {
    error_.clear();
    finished = confirm();
  } catch (const std::exception& error) {
    error_ = error.what();
  }
  wants_focus_ = true;
}

void Form::focus_next() {
  if (std::exchange(wants_focus_, false)) ImGui::SetKeyboardFocusHere();
}

void order_buttons(Order& order) {
  auto chosen = static_cast<int>(order);
  field_label("Layout");
  segmented("Layout",
            std::array{Option{"Row-major", "The last index runs along memory."},
                       Option{"Column-major", "The first index runs along memory."}},
            chosen);
  order = static_cast<Order>(chosen);
}

DType likely_dtype(int64_t bytes) { return bytes % 4 == 0 ? DType::f32 : bytes % 2 == 0 ? DType::f16 : DType::u8; }

void dtype_dropdown(std::optional<DType>& dtype, const char* unchanged_label, WithBlockTypes with_blocks) {
  std::vector<Option> options;
  if (unchanged_label != nullptr) options.push_back({unchanged_label});
  const auto first_type = static_cast<int>(options.size());
  std::vector<DType> types;
  for (const DTypeInfo& type : all_dtypes()) types.push_back(type.dtype);
  for (const BlockType& type : kBlockTypes) {
    if (with_blocks == WithBlockTypes::yes && cpu::has_quantizer(type.dtype)) types.push_back(type.dtype);
  }
  for (const DType type : types) options.push_back({std::string(dtype_name(type))});
  const auto listed = std::ranges::find(types, dtype);
  int chosen = listed == types.end() ? 0 : first_type + static_cast<int>(listed - types.begin());
  field_label("Type");
  dropdown("Type", options, chosen, "The element type.");
  dtype = chosen < first_type ? std::nullopt : std::optional(types[chosen - first_type]);
}

}  // namespace tensorloupe::ui
