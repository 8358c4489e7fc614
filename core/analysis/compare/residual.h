#pragma once

#include "core/analysis/compare/explain.h"

namespace tensorloupe {

// What is left between two tensors once they are aligned, as a clause such as "rounded to bf16". Empty if nothing.
// `result` has their sums, and gets the verdict with its details.
std::string describe_residual(const Tensor& a, const Tensor& b, Explanation& result);

}  // namespace tensorloupe
