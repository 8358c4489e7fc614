#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/tensor/dtype.h"
#include "ui/state/session.h"

namespace tensorloupe::ui {

// A dialog that ends in Cancel and one confirming button. It stays open, with the reason, if confirming fails.
class Form : public Dialog {
 public:
  using Dialog::Dialog;

 protected:
  // Enter confirms too. `confirm` returns whether the dialog is done.
  void draw_buttons(const char* label, const std::function<bool()>& confirm, bool confirmed_already = false);
  // Call before a text field to give it the keyboard when the dialog opens, or confirming has failed.
  void focus_next();
  // Each frame, before the buttons: why the fields make no sense as they stand, if they do not.
  void report_problem(std::string_view problem) { problem_ = problem; }

 private:
  std::string error_;
  std::string problem_;
  std::string last_problem_;
  bool wants_focus_ = true;
};

enum class WithBlockTypes : uint8_t { no, yes };
// With `unchanged_label`, there is a first option that means no type.
void dtype_dropdown(std::optional<DType>& dtype, const char* unchanged_label,
                    WithBlockTypes with_blocks = WithBlockTypes::no);
void order_buttons(Order& order);
// A first guess at what so many bytes hold.
DType likely_dtype(int64_t bytes);

}  // namespace tensorloupe::ui
