#pragma once

#include <array>

#include "core/compute/line_sums.h"
#include "core/compute/statistics.h"

namespace tensorloupe {

// All that one reading of a matrix tells.
struct Survey {
  explicit Survey(const Tensor& matrix);

  Statistics statistics;
  std::array<std::vector<LineSums>, 2> lines;  // Its rows and its columns.
};

}  // namespace tensorloupe
