#pragma once

#include <optional>

#include "core/store/lazy_tensor.h"

namespace tensorloupe::quantized {

// Codes that are packed along the last axis, from the lowest bits on, with each row beginning at a whole byte. A value
// is (level - zero point) × scale + bias, and those three are given for each row and group.
struct CodeRows {
  enum class Levels : uint8_t { whole_numbers, twos_complement, e2m1, e4m3 };

  // Fails if the parts do not fit the shape.
  LazyTensor values() const;
  // Such as "code 11: scale 0.25 × -1.5".
  std::string terms_at(const Index& index) const;

  Shape shape;
  LazyTensor codes;
  int bits;
  int64_t group;
  std::optional<LazyTensor> scales = {};
  Levels levels = Levels::whole_numbers;
  std::optional<LazyTensor> zero_points = {};
  float usual_zero_point = 0;
  std::optional<LazyTensor> biases = {};
  std::optional<LazyTensor> group_of_column = {};  // If the columns do not lie group by group.
  bool is_high_first = false;                      // Of two in a byte.
};

// Read by itself, for a tooltip.
double value_at(const LazyTensor& tensor, const Index& index);
std::string terms_text(double level, double zero_point, double scale, bool divides);

}  // namespace tensorloupe::quantized
