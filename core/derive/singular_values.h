#pragma once

#include <cstdint>
#include <vector>

#include "tensorloupe/tensor.h"

// Both come from the f64 Gram matrix of the shorter side, which is made tridiagonal on the matrix's device. The matrix
// may have any real type, and be streamed. Each fails if a value is not finite.
namespace tensorloupe {

// As a share of the largest. Squaring loses what is smaller in the rounding of the rest.
inline constexpr double kLeastResolved = 1e-7;
inline constexpr int64_t kMostSingularValues = 32'768;

// Largest first. Those that are not resolved are 0.
std::vector<double> singular_values(const Tensor& matrix);
// In that order, as the rows of an f32 square on the host: the right vectors, unless the matrix is wider than tall.
Tensor singular_vectors(const Tensor& matrix);

}  // namespace tensorloupe
