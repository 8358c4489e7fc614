#pragma once

#include "core/compute/pair_sums.h"

namespace tensorloupe {

// Whether b is a, rounded to a few levels in each block. It needs to know nothing of the format: within a block, such
// rounding makes different values equal but keeps their order, whereas noise and training do the opposite.
// `worst` is the position of the largest error.
bool is_rounded_to_levels(const Tensor& a, const Tensor& b, int64_t worst);

}  // namespace tensorloupe
