#pragma once

#include <optional>

#include "core/compute/backend.h"

// Kernels for the common types and layouts, which run at the speed of memory. Each declines what does not suit it, and
// gives the same results as the general kernel that then runs.
namespace tensorloupe::cuda {

bool summarize_in_bands(const Tensor& tensor, const Reduction& reduction);
bool fill_in_packets(const Tensor& tensor, const Walk& walk, const FillRule& rule);
bool copy_in_tiles(DType dtype, std::byte* to, const Walk& to_walk, const std::byte* from, const Walk& from_walk);
bool sum_pair_in_packets(const Tensor& a, const Tensor& b, const PairWalk& walk, PairSums& total);

}  // namespace tensorloupe::cuda
