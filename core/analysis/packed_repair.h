#pragma once

#include "core/analysis/repair.h"
#include "core/formats/tensor_file.h"

namespace tensorloupe {

class TensorCache;

// The repairs of a weight's stored parts that make `repair` of its decoded values. Fails if there are none that do.
std::vector<RepairTarget> repairs_of_parts(const Decoding& decoding, std::vector<LazyTensor> parts, const View& view,
                                           const Repair& repair, TensorCache& cache);

}  // namespace tensorloupe
