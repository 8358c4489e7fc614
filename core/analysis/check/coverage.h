#pragma once

#include "core/analysis/check/tensor_health.h"

namespace tensorloupe {

// What a check could not look at, what is not there to look at, and where the index and the files disagree.
// `healths` has one for each tensor.
std::vector<Finding> find_gaps(const TensorFile& file, std::span<const TensorHealth> healths);

}  // namespace tensorloupe
