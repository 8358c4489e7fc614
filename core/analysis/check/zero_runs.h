#pragma once

#include "core/analysis/check/tensor_health.h"
#include "core/compute/line_sums.h"

namespace tensorloupe {

// A stretch of the tensor's memory that is all zero bytes and ignores its rows, as a download with a hole leaves.
// `rows` may be empty.
std::optional<Finding> find_zero_run(const NamedTensor& named, const Tensor& tensor, const Statistics& statistics,
                                     std::span<const LineSums> rows);
// Neighbours in a file that are all zero, among them a matrix and a norm, as no initializer leaves them.
std::optional<Finding> find_unwritten_tensors(std::span<const NamedTensor> tensors,
                                              std::span<const TensorHealth> healths);

}  // namespace tensorloupe
