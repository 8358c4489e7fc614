#include "core/analysis/compare/alignment.h"

#include <algorithm>
#include <cmath>

#include "core/compute/memory.h"
#include "core/compute/picking.h"

namespace tensorloupe {
namespace {

// Rounding leaves a constant tensor about this much.
constexpr double kNoSpread = 1e-12;

template <class Number>
std::vector<Number> inverse(const std::vector<Number>& order) {
  std::vector<Number> result(order.size());
  for (size_t i = 0; i < order.size(); ++i) result[order[i]] = static_cast<Number>(i);
  return result;
}

Tensor in_order(const Tensor& tensor, int axis, const std::vector<int64_t>& order) {
  return order.empty() ? tensor : reordered(tensor, axis, order);
}

LazyTensor in_order(const LazyTensor& tensor, int axis, const std::vector<int64_t>& order) {
  if (order.empty()) return tensor;
  const DType dtype = reordered_type(tensor.dtype);
  const Layout layout = Layout::dense(tensor.layout.shape);
  auto make = [from = tensor.dtype, old = tensor.layout, axis, order, dtype, layout](std::span<const Storage> inputs,
                                                                                     const Stretch& output) {
    for_each_box(output, dtype, layout, [&](const Slab& box, const Tensor& elements) {
      copy_reordered({inputs.front(), from, old}, axis, order, box, elements);
    });
  };
  const Recipe recipe{std::move(make), lie_alike(tensor.layout, layout) ? element_size(dtype) : 0};
  return {LazyStorage::made(memory_bytes(dtype, layout.count()), {tensor.storage}, recipe), dtype, layout};
}

LazyTensor seen_through(const LazyTensor& tensor, const View& view) { return apply_view(tensor, view); }

Tensor seen_through(Tensor tensor, const View& view) {
  const std::vector<Layout> chain = view.resolve(tensor.layout);
  for (const Layout& layout : chain) {
    if (&layout != chain.data()) {
      tensor = derived_tensor(tensor, value_type(tensor.dtype), tensor.layout.shape,
                              [](const Tensor& source, const Slab& box, const Tensor& out) {
                                cast_elements(source.with_layout(box.within(source.layout)), out);
                              });
    }
    tensor.layout = layout;
  }
  return tensor;
}

template <class AnyTensor>
AnyTensor arranged_as_a(AnyTensor b, const Alignment& alignment) {
  if (alignment.mislabelled) b.dtype = alignment.mislabelled->a;
  return in_order(alignment.views ? seen_through(b, alignment.views->to_a) : b, alignment.axis, alignment.order);
}

template <class AnyTensor>
AnyTensor arranged_as_b(AnyTensor a, const Alignment& alignment) {
  if (alignment.mislabelled) a.dtype = alignment.mislabelled->b;
  a = in_order(a, alignment.axis, inverse(alignment.order));
  return alignment.views ? seen_through(a, alignment.views->to_b) : a;
}

double spread_of_a(const PairSums& sums) {
  return sums.aa - sums.sum_a * sums.sum_a / static_cast<double>(sums.finite);
}

}  // namespace

Alignment Alignment::turning(const Shape& b, std::vector<int> axes, std::vector<int> flips) {
  if (axes.empty() && flips.empty()) return {};
  View to_a(b);
  if (!axes.empty()) to_a.permute(axes);
  View to_b(to_a.shape());
  for (const int axis : flips) {
    to_a.flip(axis);
    to_b.flip(axis);
  }
  if (!axes.empty()) to_b.permute(inverse(axes));
  return {.views = Views{to_a, to_b}, .axes = std::move(axes), .flips = std::move(flips)};
}

Alignment Alignment::reshaping(const Shape& a, const Shape& b, Reshaping how) {
  if (how == Reshaping::plain) return {.views = Views{View(b).reshape(a), View(a).reshape(b)}, .reshape = how};
  const View unscrambling = View(a).reshape({a.rbegin(), a.rend()}).transpose();
  const View scrambling = View(a).transpose().reshape(a);
  return {
      .views = how == Reshaping::b_is_column_major ? Views{unscrambling, scrambling} : Views{scrambling, unscrambling},
      .reshape = how};
}

int64_t Alignment::moved() const {
  int64_t count = 0;
  for (int64_t i = 0; i < std::ssize(order); ++i) count += order[i] != i ? 1 : 0;
  return count;
}

Index Alignment::index_in_b(Index in_a) const {
  if (!order.empty()) in_a[axis] = order[in_a[axis]];
  return views ? views->to_a.source_index(in_a) : in_a;
}

bool is_constant(const PairSums& sums) { return sums.finite == 0 || spread_of_a(sums) <= kNoSpread * sums.aa; }

double unexplained_share(const PairSums& sums) {
  if (sums.finite == 0) return sums.differing == 0 ? 0 : 1;
  if (sums.dd == 0) return 0;
  const auto n = static_cast<double>(sums.finite);
  const double spread_b = sums.bb - (sums.sum_a + sums.sum_d) * (sums.sum_a + sums.sum_d) / n;
  if (is_constant(sums) || spread_b <= kNoSpread * sums.bb) return 1;
  const double covariance = sums.ad - sums.sum_a * sums.sum_d / n;
  const double rest = sums.dd - sums.sum_d * sums.sum_d / n - covariance * (covariance / spread_of_a(sums));
  return std::clamp(rest / spread_b, 0.0, 1.0);
}

Tensor b_arranged_as_a(const Tensor& b, const Alignment& alignment) { return arranged_as_a(b, alignment); }
Tensor a_arranged_as_b(const Tensor& a, const Alignment& alignment) { return arranged_as_b(a, alignment); }
LazyTensor b_arranged_as_a(const LazyTensor& b, const Alignment& alignment) { return arranged_as_a(b, alignment); }
LazyTensor a_arranged_as_b(const LazyTensor& a, const Alignment& alignment) { return arranged_as_b(a, alignment); }

}  // namespace tensorloupe
