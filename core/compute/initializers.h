#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/compute/fill_rule.h"
#include "core/compute/pcg32.h"
#include "core/tensor/tensor.h"

namespace tensorloupe {

struct InitializerInfo {
  std::string_view name;
  std::string_view formula;
  FillRule::Form form;
  float (*gain)(float fan_in, float fan_out);  // Null if the shape plays no part.
};

std::span<const InitializerInfo> all_initializers();

struct Initializer {
  static Initializer named(std::string_view name);
  bool is_random() const;
  bool operator==(const Initializer&) const = default;

  const InitializerInfo* kind = nullptr;
  double scale = 1;
  double low = -1;  // Only uniform has bounds.
  double high = 1;
};

// Checks that the initializer suits the tensor, and moves `generator` past the draws that it will take.
FillRule plan_fill(const Initializer& initializer, DType dtype, const Shape& shape, Pcg32& generator);

// A strided view gets the values of a dense tensor with the same shape and order of strides.
void fill(const Tensor& tensor, const FillRule& rule);

}  // namespace tensorloupe
