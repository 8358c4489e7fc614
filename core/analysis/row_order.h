#pragma once

#include <vector>

#include "core/analysis/alignment.h"
#include "core/compute/picking.h"

namespace tensorloupe {

// Orders in which b may hold a's rows, to be checked against the values. Those of rotary embeddings come first.
std::vector<Alignment> likely_row_orders(const RowSketch& a, const RowSketch& b);

}  // namespace tensorloupe
