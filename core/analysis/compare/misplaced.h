#pragma once

#include "core/analysis/compare/pair_report.h"

namespace tensorloupe {

// For each pair that is far apart, looks for another tensor of A's that B's is plainly a copy of.
void find_misplaced(const TensorFile& a, std::span<PairReport> reports, TensorCache& cache);

}  // namespace tensorloupe
