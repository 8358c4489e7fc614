#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "core/compute/bins.h"
#include "core/compute/walk.h"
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

// A summary under way. A cell is final if its row or its column is below these.
struct PartialSummary {
  Tensor cells;
  int64_t whole_rows;
  int64_t whole_columns;
};
using OnPartial = std::function<void(const PartialSummary&)>;

// Reads `tensor` as a matrix whose first `row_axes` axes count rows and whose others count columns.
// Gives a row-major f64 matrix of one summary per cell, on the same device. For a streamed tensor it is on the host,
// and `on_partial` sees it ten times a second at most.
Tensor summarize(const Tensor& tensor, int row_axes, const Bins& rows, const Bins& columns, Summary summary,
                 const OnPartial& on_partial = {});

// Its parts.
Tensor summarize_streamed(const Tensor& tensor, int row_axes, const Bins& rows, const Bins& columns, Summary summary,
                          const OnPartial& on_partial);
Walk walk_over_axes(const Layout& layout, int first, int end, int64_t offset);

}  // namespace tensorloupe
