#pragma once

#include <vector>

#include "core/analysis/compare/alignment.h"
#include "core/compute/picking.h"

namespace tensorloupe {

struct RowOrders {
  std::vector<Alignment> likely;  // Those of rotary embeddings come first.
  bool gave_up = false;
};
// Orders in which b may hold a's rows, to be checked against the values.
RowOrders likely_row_orders(const RowSketch& a, const RowSketch& b, bool may_be_rotary);

}  // namespace tensorloupe
