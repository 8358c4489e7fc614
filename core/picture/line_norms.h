#pragma once

#include <memory>
#include <vector>

#include "core/picture/plane.h"

namespace tensorloupe {

// The RMS of each row, or each column, of a plane. NaN or infinite where an element is.
struct LineNorms {
  LineNorms(const Tensor& tensor, const Plane& unsorted, bool of_rows);

  int64_t lines_each = 1;  // More only where there are millions, which then cannot be sorted.
  std::vector<double> values;
  double largest = 0;  // Of the finite ones.
  double median = 0;
  std::shared_ptr<const LineOrder> order;  // Non-finite first, then from large to small.
};

}  // namespace tensorloupe
