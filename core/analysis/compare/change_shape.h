#pragma once

#include <optional>
#include <vector>

#include "tensorloupe/tensor.h"

namespace tensorloupe {

// What the difference between two matrices of one shape looks like.
struct ChangeShape {
  ChangeShape(const Tensor& a, const Tensor& b);

  std::vector<int64_t> rows;  // Those that changed.
  std::optional<int> rank;    // If it is plainly low, as after merging a LoRA.
};

}  // namespace tensorloupe
