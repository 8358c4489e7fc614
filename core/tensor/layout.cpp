#include "core/tensor/layout.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/base/portable.h"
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

std::vector<int64_t> parse_sizes(std::string_view text, std::string_view expected) {
  if (trimmed(text) == "scalar") return {};
  std::string plain = lower_case(trimmed(text));
  if (plain.size() > 2 &&
      ((plain.front() == '(' && plain.back() == ')') || (plain.front() == '[' && plain.back() == ']')))
    plain = plain.substr(1, plain.size() - (plain[plain.size() - 2] == ',' ? 3 : 2));
  constexpr std::string_view kTimes = "×";
  for (size_t at = 0; (at = plain.find(kTimes)) != std::string::npos;) plain.replace(at, kTimes.size(), "x");
  Shape shape;
  for (size_t start = 0; start <= plain.size();) {
    const size_t end = std::min(plain.find_first_of("x,", start), plain.size());
    const std::optional<int64_t> size = parse_integer(trimmed(std::string_view(plain).substr(start, end - start)));
    if (!size) fail("{} is not {}", in_quotes(text), expected);
    shape.push_back(*size);
    start = end + 1;
  }
  return shape;
}

Shape parse_shape(std::string_view text) {
  Shape shape = parse_sizes(text, "a shape; write it like 64x32");
  element_count(shape);
  return shape;
}

bool is_inside(const Index& index, const Shape& shape) {
  return std::ranges::equal(index, shape, [](int64_t at, int64_t size) { return at >= 0 && at < size; });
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
  if (order == Order::dynamic) fail("a layout is row-major or column-major");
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

int64_t Layout::count() const { return element_count(shape); }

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
    if (axis < 0 || axis >= rank()) fail("shape {} has no axis {}", shape_text(shape), axis);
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
  if (result.count() != count()) fail("cannot reshape {} to {}", shape_text(shape), shape_text(new_shape));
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

Layout pitched_layout(const Shape& shape, Order order, int64_t pitch) {
  if (pitch == 0) return Layout::dense(shape, order);
  if (shape.size() < 2) fail("a pitch needs two axes or more, not shape {}", shape_text(shape));
  Shape padded = shape;
  int64_t& line = order == Order::row_major ? padded.back() : padded.front();
  if (pitch < line)
    fail("a pitch of {} is less than a {} of {}", pitch, order == Order::row_major ? "row" : "column", line);
  line = pitch;
  element_count(shape);
  return {shape, Layout::dense(padded, order).strides, 0};
}

std::optional<int64_t> pitch_of(const Layout& layout) {
  if (layout.rank() < 2 || layout.count() == 0) return std::nullopt;
  const Layout rows = layout.nearest_order() == Order::row_major ? layout : layout.transposed();
  const int64_t pitch = rows.strides[rows.rank() - 2];
  if (pitch <= rows.shape.back() || rows.strides.back() != 1) return std::nullopt;
  for (int axis = 0; axis + 2 < rows.rank(); ++axis) {
    if (rows.strides[axis] != rows.strides[axis + 1] * rows.shape[axis + 1]) return std::nullopt;
  }
  return pitch;
}

Layout dense_like(const Layout& layout) {
  const std::vector<int> axes = layout.axes_in_memory_order();
  const Layout sorted = Layout::dense(layout.permuted(axes).shape);
  Layout result{layout.shape, layout.strides, 0};
  for (size_t i = 0; i < axes.size(); ++i) result.strides[axes[i]] = sorted.strides[i];
  return result;
}

Layout sliced(Layout layout, int axis, int64_t first, int64_t count) {
  layout.shape[axis] = count;
  if (layout.count() > 0) layout.offset += first * layout.strides[axis];
  return layout;
}

Layout common_corner(Layout layout, const Shape& shape) {
  for (int axis = 0; axis < layout.rank(); ++axis) layout.shape[axis] = std::min(layout.shape[axis], shape[axis]);
  return layout;
}

Layout BackToBack::place(int element_bytes, const Shape& shape, Order order) {
  Layout layout = Layout::dense(shape, order);
  layout.offset = divide_up(bytes_, element_bytes);
  reach_of(layout);
  bytes_ = (layout.offset + layout.count()) * element_bytes;
  return layout;
}

Reach reach_of(const Layout& layout) {
  // Leaves room to turn an offset into bytes.
  constexpr int64_t kFarthest = int64_t{1} << 52;
  if (layout.strides.size() != layout.shape.size())
    fail("shape {} needs {}, not {}", shape_text(layout.shape), counted(layout.rank(), "stride"),
         layout.strides.size());
  const bool empty = layout.count() == 0;
  const auto within = [](int64_t number, int64_t limit) { return number >= -limit && number <= limit; };
  if (!within(layout.offset, kFarthest)) fail("offset {} is too large", layout.offset);
  Reach reach{layout.offset, layout.offset + 1};
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t stride = layout.strides[axis];
    if (!within(stride, kFarthest / std::max<int64_t>(layout.shape[axis], 1))) fail("stride {} is too large", stride);
    (stride < 0 ? reach.first : reach.end) += (layout.shape[axis] - 1) * stride;
  }
  return empty ? Reach{} : reach;
}

bool may_overlap_itself(const Layout& layout) {
  if (layout.count() == 0) return false;
  int64_t covered = 1;
  for (const int axis : layout.axes_in_memory_order() | std::views::reverse) {
    if (layout.shape[axis] == 1) continue;
    if (std::abs(layout.strides[axis]) < covered) return true;
    covered += (layout.shape[axis] - 1) * std::abs(layout.strides[axis]);
  }
  return false;
}

void check_no_self_overlap(const Layout& layout) {
  if (may_overlap_itself(layout))
    fail("with strides ({}), several indices may name one element; make the tensor contiguous before writing to it",
         join(layout.strides, ", "));
}

}  // namespace tensorloupe
