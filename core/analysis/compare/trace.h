#pragma once

#include "core/analysis/compare/diff.h"

// Two runs of one computation, whose tensors are its steps.
namespace tensorloupe {

// Whether it was saved or shown as a trace, or is a folder of dumps.
bool is_trace(const TensorFile& file);

// Finds the first step that differs by more than rounding explains. The pairs come in the order of A's steps.
DiffReport compare_traces(const TensorFile& a, const TensorFile& b, std::vector<TensorPair> pairs, TensorCache& cache,
                          const Tolerance& tolerance = {});

}  // namespace tensorloupe
