#pragma once

#include <optional>

#include "core/derive/syntax.h"
#include "core/tensor/layout.h"

// What the lines of fields above a diagram have in common.
namespace tensorloupe::ui {

// A label, on this line if it and so wide a field still fit.
void start_field(std::string_view label, float width, bool is_first = false);

// Takes effect at every key, and grows with its lines. The mistake's place is underlined.
void code_field(const char* name, std::string& text, float width, const std::optional<FormulaError>& mistake);
void draw_mistake(const std::optional<FormulaError>& mistake);

// Takes effect as soon as it reads as a shape. Empty text is no shape.
class ShapeField {
 public:
  void draw(const char* name, Shape& shape, const char* hint, std::string_view tip, bool is_first = false);

 private:
  std::string text_;
  bool is_typing_ = false;
};

// Chooses among the counts that make a load of 16 bytes or less.
void load_dropdown(int64_t& vector, int element_bits);

}  // namespace tensorloupe::ui
