#pragma once

#include "core/analysis/compare/explain.h"

namespace tensorloupe {

// What is left between two tensors once `b` is `stored_b` in a's order. `result` has the alignment and the sums, and
// gets the rest.
void describe_residual(const Tensor& a, const Tensor& b, const Tensor& stored_b, Explanation& result);

}  // namespace tensorloupe
