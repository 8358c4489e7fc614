#pragma once

#include <span>
#include <string_view>

#include "core/formats/tensor_file.h"

namespace tensorloupe {

// Tensors computed from a formula, to look at without a file.
struct Sample {
  std::string_view title;
  std::string_view description;
  TensorFile (*make)();
};

std::span<const Sample> all_samples();

}  // namespace tensorloupe
