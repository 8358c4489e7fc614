#pragma once

#include <span>
#include <string_view>

#include "tensorloupe/tensor.h"

// The real numbers that stand for a complex one.
namespace tensorloupe {

enum class ComplexPart : uint8_t { magnitude, phase, real, imaginary };

struct ComplexPartInfo {
  ComplexPart part;
  std::string_view name;
  std::string_view label;
  std::string_view description;
};
std::span<const ComplexPartInfo> all_complex_parts();
const ComplexPartInfo& info(ComplexPart part);

// Of the real or the imaginary parts, in the same memory.
Layout part_layout(Layout layout, ComplexPart part);
Tensor real_parts(const Tensor& tensor);
Tensor imaginary_parts(const Tensor& tensor);

// The magnitude or the phase. Both tensors are dense and on the host, and `output` is f64.
void write_polar_part(const Tensor& tensor, ComplexPart part, const Tensor& output);

}  // namespace tensorloupe
