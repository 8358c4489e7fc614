#pragma once

#include "core/analysis/check/tensor_health.h"

// Finite values that no training gives. docs/analysis.md has the reasons for the thresholds.
namespace tensorloupe {

std::vector<Finding> find_implausible(const NamedTensor& named, const Tensor& tensor, const Statistics& statistics);
std::optional<Finding> find_clipped_integers(std::string_view name, const Tensor& tensor, const Statistics& statistics);

// Against the same role in the other layers. `healths` has one for each tensor.
std::vector<Finding> find_odd_scales(std::span<const NamedTensor> tensors, std::span<const TensorHealth> healths);

}  // namespace tensorloupe
