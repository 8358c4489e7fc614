#pragma once

#include "core/analysis/compare/pair_report.h"

namespace tensorloupe {

// Sets each pair's standing, cause and warning: whether B has just the transforms that it needs, and the error that its
// types give.
void judge_pairs(const TensorFile& a, const TensorFile& b, std::span<PairReport> reports, TensorCache& cache);

}  // namespace tensorloupe
