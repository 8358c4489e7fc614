#pragma once

#include <vector>

#include "core/analysis/finding.h"
#include "core/compute/survey.h"

namespace tensorloupe {

// Dead and outlying rows and columns. A spike that `f16_overflow` reports is not reported again.
std::vector<Finding> find_line_faults(std::string_view name, const Tensor& tensor, const Survey* survey);
// Empty unless it is a matrix whose lines that would look at.
std::optional<Survey> survey_of(const Tensor& tensor);

// Matrices side by side along the first axis, such as a layer's experts, rather than a convolution's kernels.
bool is_stack(std::string_view name, const Shape& shape);

// The least magnitude that f16 rounds to infinity.
inline constexpr double kF16Overflow = 65520;

}  // namespace tensorloupe
