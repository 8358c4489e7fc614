#pragma once

#include <optional>

#include "core/compute/pair_sums.h"

namespace tensorloupe {

struct Levels {
  bool keep_order;  // Without exception, as plain rounding does.
};

// Whether b is a, rounded to a few levels in each block. It needs to know nothing of the format: within a block, such
// rounding makes different values equal but keeps their order, whereas noise and training do the opposite.
// `worst` is the position of the largest error.
std::optional<Levels> find_levels(const Tensor& a, const Tensor& b, int64_t worst);

// Whether both are quantized already, and nearly all values are still on their levels, which have moved.
bool share_codes(const Tensor& a, const Tensor& b);

}  // namespace tensorloupe
