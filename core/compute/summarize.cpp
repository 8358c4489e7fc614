#include "core/compute/summarize.h"

#include <array>
#include <utility>

#include "core/compute/backend.h"
#include "core/compute/memory.h"
#include "core/compute/reduction.h"
#include "core/compute/streaming.h"

namespace tensorloupe {
namespace {

constexpr auto kSummaries = std::to_array<SummaryInfo>({
    {Summary::extreme, "extreme", "Extreme", "The value farthest from zero, with its sign. No spike can hide."},
    {Summary::mean, "mean", "Mean", "The average. Shows offsets; noise cancels."},
    {Summary::rms, "rms", "RMS", "The root mean square. Shows where values are large."},
    {Summary::min, "min", "Min", "The least value."},
    {Summary::max, "max", "Max", "The greatest value."},
});

// Along the smaller stride, unless that axis is too short to keep a vector unit or a warp busy.
bool better_as_inner(const Reduction::Axis& a, const Reduction::Axis& b) {
  constexpr int64_t kShort = 16;
  const int64_t length_a = a.bins.end - a.bins.first;
  const int64_t length_b = b.bins.end - b.bins.first;
  if (length_a < kShort || length_b < kShort) return length_a > length_b;
  return std::abs(a.walk.strides[0]) < std::abs(b.walk.strides[0]);
}

}  // namespace

std::span<const SummaryInfo> all_summaries() { return kSummaries; }
const SummaryInfo& info(Summary summary) { return kSummaries[static_cast<size_t>(summary)]; }

Walk walk_over_axes(const Layout& layout, int first, int end, int64_t offset) {
  return Walk::in_index_order({{layout.shape.begin() + first, layout.shape.begin() + end},
                               {layout.strides.begin() + first, layout.strides.begin() + end},
                               offset});
}

Tensor summarize(const Tensor& tensor, int row_axes, const Bins& rows, const Bins& columns, Summary summary,
                 const OnPartial& on_partial) {
  if (is_streamed(tensor.storage) && rows.cells * columns.cells > 0)
    return summarize_streamed(tensor, row_axes, rows, columns, summary, on_partial);
  Tensor cells = allocate_tensor(tensor.device(), DType::f64, {rows.cells, columns.cells});
  if (cells.layout.count() == 0) return cells;
  const Layout& layout = tensor.layout;
  Reduction::Axis outer{walk_over_axes(layout, 0, row_axes, layout.offset), rows};
  Reduction::Axis inner{walk_over_axes(layout, row_axes, layout.rank(), 0), columns};
  Tensor target = cells;
  if (better_as_inner(outer, inner)) {
    std::swap(outer, inner);
    target.layout = cells.layout.transposed();
  }
  backend_for(tensor.device()).summarize(tensor, {outer, inner, summary, make_wrap<StridedWrap<double, 2>>(target)});
  return cells;
}

}  // namespace tensorloupe
