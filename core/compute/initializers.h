#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/compute/fill_rule.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"
#include "tensorloupe/initializer.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

struct InitializerInfo {
  Init kind;
  std::string_view name;
  std::string_view formula;
  FillRule::Form form;
  float (*gain)(float fan_in, float fan_out);  // Null if the shape plays no part.
};

std::span<const InitializerInfo> all_initializers();

const InitializerInfo& info(Init kind);
Initializer initializer_named(std::string_view name);
bool is_random(Init kind);

struct Fans {
  int64_t in;
  int64_t out;
};
// As PyTorch takes them from a shape that has elements: outputs, inputs, then the kernel.
Fans fans_of(const Shape& shape);

// Checks that the initializer suits the tensor, and moves `generator` past the draws that it will take.
FillRule plan_fill(const Initializer& initializer, DType dtype, const Shape& shape, Pcg32& generator);

// A strided view gets the values of a dense tensor with the same shape and order of strides.
void fill(const Tensor& tensor, const FillRule& rule);
// Gives a box from for_each_box the values that it would get as part of the whole.
void fill_box(const Tensor& box, const Index& origin, const Shape& whole, FillRule rule);

}  // namespace tensorloupe
