#include "core/derive/axes.h"

#include <algorithm>
#include <numeric>

#include "core/base/text.h"
#include "core/compute/plain_values.h"
#include "core/store/products.h"
#include "core/store/rebuilds.h"

namespace tensorloupe {
namespace {

LazyTensor with_layout(const LazyTensor& tensor, Layout layout) {
  return {tensor.storage, tensor.dtype, std::move(layout)};
}

Term with_new_axis(const Term& term, int axis) {
  const LazyTensor tensor = term.tensor();
  Layout layout = tensor.layout;
  AxisOrigins origins = term.origins;
  layout.shape.insert(layout.shape.begin() + axis, 1);
  layout.strides.insert(layout.strides.begin() + axis, 0);
  origins.insert(origins.begin() + axis, std::nullopt);
  check_result_size(layout.shape);
  return term.holding(with_layout(tensor, layout), origins);
}

// For each axis, whether it is folded.
std::vector<bool> folded_axes(const Shape& shape, const Along& along) {
  std::vector<bool> is_folded(shape.size(), !along.axes);
  for (const int64_t axis : along.axes.value_or(std::vector<int64_t>())) {
    if (is_folded[axis_within(shape, axis)]) fail("axis {} is given twice", axis);
    is_folded[axis_within(shape, axis)] = true;
  }
  return is_folded;
}

double folded_count(const Shape& shape, const Along& along) {
  const std::vector<bool> is_folded = folded_axes(shape, along);
  double count = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) count *= is_folded[axis] ? static_cast<double>(shape[axis]) : 1;
  return count;
}

// The axes keep their order in memory, but that the folded ones come together, where the innermost of them was.
std::vector<int> order_for_folding(const Layout& layout, const std::vector<bool>& is_folded, AxesFold& request) {
  std::vector<int> order = layout.axes_in_memory_order();
  const auto inner =
      std::find_if(order.rbegin(), order.rend(), [&](int axis) { return is_folded[axis] && layout.shape[axis] != 1; });
  const auto is_outer = [&](int axis) { return !is_folded[axis]; };
  const auto end = std::stable_partition(inner.base(), order.end(), std::not_fn(is_outer));
  const auto first = std::stable_partition(order.begin(), end, is_outer);
  if (request.gives_place) std::sort(first, end);
  request.first_axis = static_cast<int>(first - order.begin());
  request.end_axis = static_cast<int>(end - order.begin());
  return order;
}

Term fold_along(AxesFold request, DType dtype, const Term& term, const Along& along) {
  const std::vector<bool> is_folded = folded_axes(term.shape, along);
  const LazyTensor input = term.tensor();
  std::vector<int> order = order_for_folding(input.layout, is_folded, request);
  const Layout from = input.layout.permuted(order);
  order.erase(order.begin() + request.first_axis, order.begin() + request.end_axis);
  const Layout dense = Layout::dense(input.layout.permuted(order).shape);
  const auto make = [=, from_type = input.dtype](std::span<const Storage> inputs, const Stretch& output) {
    for_each_box(output, dtype, dense, [&](const Slab& box, const Tensor& out) {
      fold_axes(request, {inputs.front(), from_type, lines_behind(request, from, box)}, out);
    });
  };
  Layout layout;
  AxisOrigins origins;
  for (int axis = 0; axis < term.rank(); ++axis) {
    if (is_folded[axis] && !along.keeps_axes) continue;
    layout.shape.push_back(is_folded[axis] ? 1 : term.shape[axis]);
    layout.strides.push_back(is_folded[axis] ? 1 : dense.strides[std::ranges::find(order, axis) - order.begin()]);
    origins.push_back(is_folded[axis] ? std::nullopt : term.origins[axis]);
  }
  return term.holding(
      {LazyStorage::made(memory_bytes(dtype, dense.count()), {input.storage}, {make, element_size(dtype)}), dtype,
       layout},
      origins);
}

DType total_type(const Term& term) {
  const DType type = common_type(std::array{term});
  return type == DType::boolean ? DType::i64 : type;
}

// `left` and `right` have two axes or more.
Term product_of_matrices(const Term& left, const Term& right, DType type) {
  constexpr double kMostProducts = 0x1p50;
  Shape shape =
      broadcast_shape({left.shape.begin(), left.shape.end() - 2}, {right.shape.begin(), right.shape.end() - 2});
  const auto over_batches = [batches = shape](const Term& term) {
    Shape whole = batches;
    whole.insert(whole.end(), term.shape.end() - 2, term.shape.end());
    const LazyTensor tensor = term.tensor();
    return with_layout(tensor, repeated_to(check_result_size(whole), tensor.layout));
  };
  AxisOrigins origins(shape.size());
  origins.insert(origins.end(), {left.origins[left.rank() - 2], right.origins.back()});
  shape.insert(shape.end(), {left.shape[left.rank() - 2], right.shape.back()});
  const double products =
      static_cast<double>(element_count(check_result_size(shape))) * static_cast<double>(left.shape.back());
  if (products > kMostProducts)
    fail("that takes {} multiplications, over the limit of {}", short_real(products, 2), short_real(kMostProducts, 2));
  return cast_to(type, left.holding(lazy_product(over_batches(left), over_batches(right), 1,
                                                 type == DType::f32 ? type : DType::f64),
                                    origins, right.passes));
}

}  // namespace

int axis_within(const Shape& shape, int64_t axis) {
  if (axis < -std::ssize(shape) || axis >= std::ssize(shape))
    fail("there is no axis {} in shape {}", axis, shape_text(shape));
  return static_cast<int>(axis < 0 ? axis + std::ssize(shape) : axis);
}

AxisOrigins origins_through(const View& view, const AxisOrigins& before) {
  AxisOrigins origins(view.rank());
  for (size_t axis = 0; axis < before.size(); ++axis) {
    if (!before[axis]) continue;
    // A layout whose offsets are the indices along this axis.
    Layout indices{view.source_shape(), std::vector<int64_t>(before.size())};
    indices.strides[axis] = 1;
    const std::vector<Layout> chain = view.resolve(indices);
    const std::vector<int64_t>& strides = chain.front().strides;
    std::vector<int> moving;
    for (int each = 0; each < chain.front().rank(); ++each) {
      if (strides[each] != 0 && chain.front().shape[each] > 1) moving.push_back(each);
    }
    if (chain.size() > 1 || moving.size() != 1) continue;
    AxisOrigin& origin = origins[moving.front()].emplace(*before[axis]);
    origin.start += chain.front().offset * origin.step;
    origin.step *= strides[moving.front()];
  }
  return origins;
}

Term viewed_by(std::string_view expression, const Term& term) {
  const View view = read_view(expression, term.shape);
  return term.holding(apply_view(term.tensor(), view), origins_through(view, term.origins));
}

Term diagonal_of(const Term& term, int64_t offset, int64_t first_axis, int64_t second_axis) {
  if (term.rank() < 2) fail("shape {} has no diagonal", shape_text(term.shape));
  const int rows = axis_within(term.shape, first_axis);
  const int columns = axis_within(term.shape, second_axis);
  if (rows == columns) fail("a diagonal needs two different axes");
  const LazyTensor tensor = term.tensor();
  offset = std::clamp(offset, -term.shape[rows], term.shape[columns]);
  const int64_t top = std::max<int64_t>(-offset, 0);
  const int64_t edge = std::max<int64_t>(offset, 0);
  std::vector<int> others(term.rank());
  std::iota(others.begin(), others.end(), 0);
  std::erase_if(others, [&](int axis) { return axis == rows || axis == columns; });
  Layout layout = tensor.layout.permuted(others);
  layout.shape.push_back(std::min(term.shape[rows] - top, term.shape[columns] - edge));
  layout.strides.push_back(tensor.layout.strides[rows] + tensor.layout.strides[columns]);
  if (layout.count() > 0) layout.offset += top * tensor.layout.strides[rows] + edge * tensor.layout.strides[columns];
  AxisOrigins origins(layout.shape.size());
  if (top == 0) origins.back() = term.origins[rows];
  return term.holding(with_layout(tensor, layout), origins);
}

Term concatenated(std::span<const Term> terms, int64_t axis) {
  if (terms.empty()) fail("there is nothing to join");
  const Term& first = terms.front();
  const int along = axis_within(first.shape, axis);
  const bool are_alike = std::ranges::all_of(terms, [&](const Term& term) { return term.dtype() == first.dtype(); });
  Shape shape = first.shape;
  shape[along] = 0;
  std::vector<LazyTensor> tensors;
  int64_t passes = 0;
  for (const Term& term : terms) {
    Shape fitted = term.shape;
    if (term.rank() == first.rank()) fitted[along] = shape[along];
    if (fitted != shape)
      fail("shapes {} and {} cannot be joined along axis {}", shape_text(first.shape), shape_text(term.shape), axis);
    shape[along] += term.shape[along];
    check_result_size(shape);
    tensors.push_back(term.tensor());
    passes += term.passes - 1;
  }
  AxisOrigins origins = first.origins;
  origins[along].reset();
  return first.holding(
      joined(tensors, along, are_alike ? value_type(first.dtype()) : common_type(terms), Order::row_major), origins,
      passes);
}

Term stacked(std::span<const Term> terms, int64_t axis) {
  std::vector<Term> slices;
  for (const Term& term : terms) {
    if (term.shape != terms.front().shape)
      fail("shapes {} and {} cannot be stacked", shape_text(terms.front().shape), shape_text(term.shape));
    if (axis < -term.rank() - 1 || axis > term.rank())
      fail("a stack of shape {} has no axis {}", shape_text(term.shape), axis);
    slices.push_back(with_new_axis(term, static_cast<int>(axis < 0 ? axis + term.rank() + 1 : axis)));
  }
  return concatenated(slices, axis);
}

Term matrix_product(const Term& left, const Term& right) {
  if (left.rank() == 0 || right.rank() == 0)
    fail("@ needs vectors or matrices, not {} and {}; to scale, write *", shape_text(left.shape),
         shape_text(right.shape));
  const int64_t inner = right.shape[std::max(right.rank() - 2, 0)];
  if (left.shape.back() != inner) {
    const bool right_is_turned = left.shape.back() == right.shape.back();
    const bool left_is_turned = left.rank() > 1 && left.shape[left.rank() - 2] == inner;
    fail("cannot multiply {} by {}, since {} is not {}{}", shape_text(left.shape), shape_text(right.shape),
         left.shape.back(), inner,
         right_is_turned  ? fmt("; the second may need {}", right.rank() > 2 ? ".mT" : ".T")
         : left_is_turned ? fmt("; the first may need {}", left.rank() > 2 ? ".mT" : ".T")
                          : "");
  }
  const DType type = common_type(std::array{left, right});
  if (left.rank() == 1 && right.rank() == 1) return cast_to(type, sum_along(apply_op(Op::multiply, left, right), {}));
  if (left.rank() == 1) return viewed_by("[..., 0, :]", product_of_matrices(with_new_axis(left, 0), right, type));
  if (right.rank() == 1) return viewed_by("[..., 0]", product_of_matrices(left, with_new_axis(right, 1), type));
  return product_of_matrices(left, right, type);
}

Term sum_along(const Term& term, const Along& along) { return fold_along({Fold::sum}, total_type(term), term, along); }

Term mean_along(const Term& term, const Along& along) {
  return fold_along({.fold = Fold::sum, .divisor = folded_count(term.shape, along)}, real_type_of(term), term, along);
}

Term norm_along(const Term& term, const Along& along) {
  return fold_along({Fold::norm}, real_type_of(term), term, along);
}

Term variance_along(const Term& term, const Along& along, double ddof) {
  return fold_along({.fold = Fold::variance, .divisor = std::max(folded_count(term.shape, along) - ddof, 0.0)},
                    real_type_of(term), term, along);
}

Term extreme_along(Fold which, const Term& term, const Along& along, bool gives_place) {
  if (folded_count(term.shape, along) == 0) fail("shape {} has no values to choose from", shape_text(term.shape));
  const DType type = total_type(term);
  const Term found =
      fold_along({.fold = which, .gives_place = gives_place}, gives_place ? DType::i64 : type, term, along);
  return term.dtype() == DType::boolean && !gives_place ? cast_to(DType::boolean, found) : found;
}

}  // namespace tensorloupe
