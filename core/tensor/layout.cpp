#include "core/tensor/layout.h"

#include <algorithm>
#include <numeric>

#include "core/base/text.h"

namespace tensorloupe {

int64_t element_count(const Shape& shape) {
  // Leaves room to multiply a count by an element's size or an axis by a screen's width.
  constexpr int64_t kMostElements = int64_t{1} << 48;
  if (std::ssize(shape) > kMaxRank) fail("a shape with {} axes is more than the {} supported", shape.size(), kMaxRank);
  int64_t product = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0) fail("shape {} has a negative size", shape_text(shape));
    if (size > kMostElements / product) fail("shape {} is too large", shape_text(shape));
    empty = empty || size == 0;
    product *= std::max<int64_t>(size, 1);
  }
  return empty ? 0 : product;
}

std::string shape_text(const Shape& shape) { return shape.empty() ? "scalar" : join(shape, "×"); }

Shape parse_shape(std::string_view text) {
  if (trimmed(text) == "scalar") return {};
  std::string plain = lower_case(text);
  constexpr std::string_view kTimes = "×";
  for (size_t at = 0; (at = plain.find(kTimes)) != std::string::npos;) plain.replace(at, kTimes.size(), "x");
  Shape shape;
  for (size_t start = 0; start <= plain.size();) {
    const size_t end = std::min(plain.find_first_of("x,", start), plain.size());
    const std::optional<int64_t> size = parse_integer(trimmed(std::string_view(plain).substr(start, end - start)));
    if (!size) fail("{} is not a shape; write it like 64x32", in_quotes(text));
    shape.push_back(*size);
    start = end + 1;
  }
  element_count(shape);
  return shape;
}

void check_index(const Index& index, const Shape& shape) {
  const auto inside = [](int64_t position, int64_t size) { return position >= 0 && position < size; };
  if (!std::ranges::equal(index, shape, inside))
    fail("index [{}] is outside shape {}", join(index, ", "), shape_text(shape));
}

Index unravel(int64_t position, const Shape& shape) {
  Index index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

int64_t ravel(const Index& index, const Shape& shape) { return Layout::dense(shape).offset_of(index); }

Layout Layout::dense(const Shape& shape, Order order) {
  element_count(shape);
  Layout layout{shape, std::vector<int64_t>(shape.size()), 0};
  int64_t stride = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    const size_t axis = order == Order::row_major ? shape.size() - 1 - i : i;
    layout.strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return layout;
}

int64_t Layout::offset_of(const Index& index) const {
  return std::inner_product(index.begin(), index.end(), strides.begin(), offset);
}

bool Layout::is_dense(Order order) const {
  const Layout packed = dense(shape, order);
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != packed.strides[axis]) return count() == 0;
  }
  return true;
}

std::vector<int> Layout::axes_in_memory_order() const {
  std::vector<int> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) { return std::abs(strides[axis]); });
  return axes;
}

Order Layout::nearest_order() const {
  std::vector<int> axes = axes_in_memory_order();
  std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
  return axes.size() > 1 && std::ranges::is_sorted(axes, std::greater()) ? Order::column_major : Order::row_major;
}

Layout Layout::permuted(const std::vector<int>& axes) const {
  Layout result{{}, {}, offset};
  for (const int axis : axes) {
    result.shape.push_back(shape[axis]);
    result.strides.push_back(strides[axis]);
  }
  return result;
}

Layout Layout::transposed() const {
  return {{shape.rbegin(), shape.rend()}, {strides.rbegin(), strides.rend()}, offset};
}

std::optional<Layout> Layout::reshaped(const Shape& new_shape) const {
  Layout result = dense(new_shape);
  result.offset = offset;
  if (count() == 0) return result;
  // From the innermost axis out, each new axis is cut from a run of evenly spaced elements.
  int source = rank() - 1;
  int64_t run = 1;
  int64_t stride = 1;
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    for (; run % new_shape[axis] != 0; --source) {
      if (shape[source] == 1) continue;
      if (run == 1) stride = strides[source];
      if (strides[source] != stride * run) return std::nullopt;
      run *= shape[source];
    }
    result.strides[axis] = stride;
    stride *= new_shape[axis];
    run /= new_shape[axis];
  }
  return result;
}

}  // namespace tensorloupe
