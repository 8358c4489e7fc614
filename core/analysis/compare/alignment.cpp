#include "core/analysis/compare/alignment.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/analysis/compare/row_order.h"
#include "core/compute/memory.h"
#include "core/compute/picking.h"
#include "core/compute/quantized.h"

namespace tensorloupe {
namespace {

// The orders of b's axes that give a's shape and move something. Axes of size 1 move nothing.
std::vector<std::vector<int>> axis_orders(const Layout& a, const Layout& b) {
  constexpr int kHighestRank = 5;
  constexpr size_t kMostOrders = 6;
  std::vector<std::vector<int>> orders;
  if (a.rank() != b.rank() || a.rank() > kHighestRank) return orders;
  const auto long_axes = [&](std::vector<int> axes) {
    std::erase_if(axes, [&](int axis) { return b.shape[axis] == 1; });
    return axes;
  };
  std::vector<int> axes(b.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::vector<std::vector<int>> seen;
  if (a.shape == b.shape) seen.push_back(long_axes(axes));
  while (std::ranges::next_permutation(axes).found && orders.size() < kMostOrders) {
    if (b.permuted(axes).shape != a.shape || std::ranges::count(seen, long_axes(axes)) > 0) continue;
    seen.push_back(long_axes(axes));
    orders.push_back(axes);
  }
  return orders;
}

// Few values may match by chance, so they must match more closely.
bool is_clearly_better(const PairSums& candidate, double unexplained_so_far) {
  if (candidate.differing == 0) return true;
  const double share = std::clamp(1 - 6 / std::sqrt(static_cast<double>(candidate.finite)), 1e-3, 0.75);
  return unexplained_so_far > 1e-12 && unexplained_share(candidate) < share * unexplained_so_far;
}

// Each of those has been seen to match, however little they add to the whole.
bool moves_few_rows(const Alignment& alignment) {
  return !alignment.rows.empty() && alignment.heads == 0 && 2 * alignment.moved_rows() < std::ssize(alignment.rows);
}

template <class Number>
std::vector<Number> inverse(const std::vector<Number>& order) {
  std::vector<Number> result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[order[i]] = static_cast<Number>(i);
  return result;
}

LazyTensor with_rows(const LazyTensor& tensor, std::vector<int64_t> rows) {
  if (rows.empty()) return tensor;
  const DType dtype = type_of_rows(tensor.dtype);
  const Layout layout = Layout::dense(tensor.layout.shape);
  auto make = [from = tensor.dtype, old = tensor.layout, rows = std::move(rows), dtype, layout](
                  std::span<const Storage> inputs, const Stretch& output) {
    for_each_box(output, dtype, layout, [&](const Slab& box, const Tensor& elements) {
      copy_rows({inputs.front(), from, old}, rows, box, elements);
    });
  };
  const Recipe recipe{std::move(make), lie_alike(tensor.layout, layout) ? element_size(dtype) : 0};
  return {LazyStorage::made(memory_bytes(dtype, layout.count()), {tensor.storage}, recipe), dtype, layout};
}

LazyTensor with_axes(LazyTensor tensor, const std::vector<int>& axes) {
  if (!axes.empty()) tensor.layout = tensor.layout.permuted(axes);
  return tensor;
}

}  // namespace

int64_t Alignment::moved_rows() const {
  int64_t moved = 0;
  for (int64_t row = 0; row < std::ssize(rows); ++row) moved += rows[row] != row ? 1 : 0;
  return moved;
}

double unexplained_share(const PairSums& sums) {
  if (sums.finite == 0) return sums.differing == 0 ? 0 : 1;
  if (sums.dd == 0) return 0;
  const auto n = static_cast<double>(sums.finite);
  const double spread_a = sums.aa - sums.sum_a * sums.sum_a / n;
  const double spread_b = sums.bb - (sums.sum_a + sums.sum_d) * (sums.sum_a + sums.sum_d) / n;
  // Rounding leaves a constant tensor about this much.
  constexpr double kNoSpread = 1e-12;
  if (spread_a <= kNoSpread * sums.aa || spread_b <= kNoSpread * sums.bb) return 1;
  const double covariance = sums.ad - sums.sum_a * sums.sum_d / n;
  const double rest = sums.dd - sums.sum_d * sums.sum_d / n - covariance * (covariance / spread_a);
  return std::clamp(rest / spread_b, 0.0, 1.0);
}

std::optional<Aligned> align(const Tensor& stored_a, const Tensor& stored_b, const Tolerance& tolerance) {
  std::optional<Aligned> best;
  if (stored_a.layout.shape == stored_b.layout.shape) best = {{}, stored_b, sum_pair(stored_a, stored_b, tolerance)};
  const auto is_settled = [&] { return best && (best->sums.differing == 0 || unexplained_share(best->sums) < 1e-12); };
  std::vector<std::vector<int>> orders = axis_orders(stored_a.layout, stored_b.layout);
  if (is_settled() || (!best && orders.empty())) return best;

  const Tensor a = quick_to_read(stored_a);
  const Tensor b = quick_to_read(stored_b);
  const auto consider = [&](Alignment alignment, const Tensor& arranged) {
    const PairSums sums = sum_pair(a, arranged, tolerance);
    const double so_far = best ? unexplained_share(best->sums) : 1;
    if (is_clearly_better(sums, so_far) ||
        (moves_few_rows(alignment) && unexplained_share(sums) < so_far && so_far < 0.5))
      best = {std::move(alignment), arranged, sums};
  };
  for (const std::vector<int>& axes : orders) {
    if (!is_settled()) consider({axes}, b.with_layout(b.layout.permuted(axes)));
  }
  const int rank = a.layout.rank();
  if (is_settled() || rank < 1 || rank > 2 || is_complex(a.dtype) || is_complex(b.dtype)) return best;
  if (a.layout.shape.front() > RowSketch::kMostRows) {
    if (best) best->may_be_permuted = true;
    return best;
  }

  if (a.layout.shape == b.layout.shape) orders.insert(orders.begin(), std::vector<int>());
  if (best && unexplained_share(best->sums) < 0.5) orders = {best->alignment.axes};
  const RowSketch sketch(a);
  for (const std::vector<int>& axes : orders) {
    const Tensor turned = axes.empty() ? b : b.with_layout(b.layout.permuted(axes));
    RowOrders found = likely_row_orders(sketch, RowSketch(turned));
    if (best && found.gave_up) best->may_be_permuted = true;
    for (Alignment& candidate : found.likely) {
      if (is_settled()) break;
      candidate.axes = axes;
      consider(candidate, take_rows(turned, candidate.rows));
    }
  }
  return best;
}

LazyTensor b_arranged_as_a(const LazyTensor& b, const Alignment& alignment) {
  return with_rows(with_axes(b, alignment.axes), alignment.rows);
}

LazyTensor a_arranged_as_b(const LazyTensor& a, const Alignment& alignment) {
  return with_axes(with_rows(a, inverse(alignment.rows)), inverse(alignment.axes));
}

}  // namespace tensorloupe
