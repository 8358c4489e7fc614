#pragma once

#include "core/analysis/compare/diff.h"

namespace tensorloupe {

// Sorts a report's judged pairs into groups, and says what they come to. `remarks` are groups without pairs.
void conclude(const TensorFile& a, const TensorFile& b, std::vector<PairGroup> remarks, DiffReport& report);

}  // namespace tensorloupe
