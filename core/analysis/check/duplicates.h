#pragma once

#include "core/analysis/check/tensor_health.h"

namespace tensorloupe {

class TensorCache;

// A few of its values, which are equal for equal tensors.
std::vector<double> fingerprint_of(const Tensor& tensor);

// `healths` has one for each tensor.
std::vector<Finding> find_duplicates(std::span<const NamedTensor> tensors, std::span<const TensorHealth> healths,
                                     TensorCache& cache);
// Among the matrices of a stack, such as a layer's experts.
std::optional<Finding> find_duplicate_slices(const Tensor& stack);

}  // namespace tensorloupe
