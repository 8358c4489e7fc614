#pragma once

#include <span>
#include <string_view>

#include "core/compute/bins.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

struct SummaryInfo {
  Summary summary;
  std::string_view name;
  std::string_view label;
  std::string_view description;
};

std::span<const SummaryInfo> all_summaries();
const SummaryInfo& info(Summary summary);

// Reads `tensor` as a matrix whose first `row_axes` axes count rows and whose others count columns.
// Gives a row-major f64 matrix of one summary per cell, on the same device.
Tensor summarize(const Tensor& tensor, int row_axes, const Bins& rows, const Bins& columns, Summary summary);

}  // namespace tensorloupe
