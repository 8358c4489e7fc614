#pragma once

#include "core/analysis/tensor_health.h"

namespace tensorloupe {

// A stretch of the tensor's memory that is all zero bytes and ignores its rows, as a download with a hole leaves.
std::optional<Finding> find_zero_run(const NamedTensor& named, const Tensor& tensor, const Statistics& statistics);

}  // namespace tensorloupe
