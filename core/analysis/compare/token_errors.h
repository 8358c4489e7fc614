#pragma once

#include <vector>

#include "tensorloupe/tensor.h"

namespace tensorloupe {

// How far b is from a for each token, that is, each line along the last axis. One huge token would hide the rest in
// the error of the whole.
struct TokenErrors {
  TokenErrors() = default;
  TokenErrors(const Tensor& a, const Tensor& b);

  std::vector<float> absolute;
  std::vector<float> relative;
  double median = 0;             // Of the relative errors.
  DType precision = DType::f32;  // The coarsest of f32, f16 and bf16 that either's values were kept in.
};

}  // namespace tensorloupe
