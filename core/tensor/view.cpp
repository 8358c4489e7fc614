#include "core/tensor/view.h"

#include <algorithm>
#include <numeric>

#include "core/base/text.h"

namespace tensorloupe {
namespace {

std::vector<int> first_axes(size_t rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

std::string axes_text(const std::vector<int>& axes) {
  return join(std::vector<int64_t>(axes.begin(), axes.end()), ", ");
}

std::string slice_text(int64_t start, int64_t count, int64_t step, int64_t size) {
  if (count == 0) return size == 0 ? ":" : "0:0";
  const int64_t beyond = start + count * step;
  const bool from_end = start == (step > 0 ? 0 : size - 1);
  const bool to_end = beyond < 0 || beyond >= size;
  const std::string stop = to_end && (step < 0 || from_end) ? "" : std::to_string(std::min(beyond, size));
  const std::string first = from_end && stop.empty() ? "" : std::to_string(start);
  return fmt("{}:{}{}", first, stop, step == 1 ? "" : fmt(":{}", step));
}

}  // namespace

View::Stage::Stage(const Shape& input_shape) : input(input_shape), axes(first_axes(input_shape.size())) {
  for (const int64_t size : input) ranges.push_back({0, size, 1});
}

std::string View::Stage::text() const {
  std::vector<int> kept = axes;
  std::ranges::sort(kept);
  std::vector<std::string> parts;
  for (int axis = 0; axis < std::ssize(input); ++axis) {
    const Range& range = ranges[axis];
    parts.push_back(std::ranges::binary_search(kept, axis)
                        ? slice_text(range.start, range.count, range.step, input[axis])
                        : std::to_string(range.start));
  }
  const bool sliced = std::ranges::any_of(parts, [](const std::string& part) { return part != ":"; });
  std::string result = sliced ? "[" + join(parts, ", ") + "]" : "";
  if (axes == kept) return result;
  if (std::ranges::is_sorted(axes, std::greater())) return result + ".T";
  std::vector<int> order = axes;
  for (int& axis : order) axis = static_cast<int>(std::ranges::lower_bound(kept, axis) - kept.begin());
  return fmt("{}.permute({})", result, axes_text(order));
}

View::View(const Shape& source) : stages_{Stage(source)} {}

Shape View::shape() const {
  Shape result;
  for (const int axis : stages_.back().axes) result.push_back(stages_.back().ranges[axis].count);
  return result;
}

std::string View::text() const {
  std::string result = stages_.front().text();
  for (size_t i = 1; i < stages_.size(); ++i)
    result += fmt(".reshape({}){}", join(stages_[i].input, ", "), stages_[i].text());
  return result;
}

View::Range& View::range_of(int axis) {
  if (axis < 0 || axis >= rank()) fail("there is no axis {} in shape {}", axis, shape_text(shape()));
  return stages_.back().ranges[stages_.back().axes[axis]];
}

View& View::slice(int axis, int64_t start, int64_t count, int64_t step) {
  Range& range = range_of(axis);
  if (count == 0) {
    range = {0, 0, 1};
    return *this;
  }
  if (count == 1) step = 1;
  const bool starts_inside = start >= 0 && start < range.count && count > 0 && step != 0;
  if (!starts_inside || count - 1 > (step > 0 ? (range.count - 1 - start) / step : -(start / step))) {
    fail("{} elements from {} in steps of {} leave axis {}, which has size {}", count, start, step, axis, range.count);
  }
  range = {range.start + start * range.step, count, count == 1 ? 1 : range.step * step};
  return *this;
}

View& View::select(int axis, int64_t position) {
  const int64_t size = range_of(axis).count;
  if (position < -size || position >= size) fail("index {} is out of range for an axis of size {}", position, size);
  slice(axis, position < 0 ? position + size : position, 1);
  stages_.back().axes.erase(stages_.back().axes.begin() + axis);
  return *this;
}

View& View::flip(int axis) {
  const int64_t size = range_of(axis).count;
  return slice(axis, size - 1, size, -1);
}

View& View::permute(const std::vector<int>& axes) {
  if (!std::ranges::is_permutation(axes, first_axes(rank()))) {
    fail("({}) does not name each axis of shape {} once", axes_text(axes), shape_text(shape()));
  }
  const std::vector<int> old = stages_.back().axes;
  std::ranges::transform(axes, stages_.back().axes.begin(), [&](int axis) { return old[axis]; });
  return *this;
}

View& View::swap_axes(int a, int b) {
  range_of(a);
  range_of(b);
  std::swap(stages_.back().axes[a], stages_.back().axes[b]);
  return *this;
}

View& View::transpose() {
  std::ranges::reverse(stages_.back().axes);
  return *this;
}

View& View::reshape(Shape new_shape) {
  const int64_t count = element_count(shape());
  const std::string wanted = join(new_shape, ", ");
  if (std::ranges::count(new_shape, -1) > 1) fail("only one size in ({}) may be -1", wanted);
  if (const auto unknown = std::ranges::find(new_shape, -1); unknown != new_shape.end()) {
    *unknown = 1;
    const int64_t known = element_count(new_shape);
    if (known == 0) fail("the -1 in ({}) could be any size", wanted);
    *unknown = count / known;
  }
  if (element_count(new_shape) != count) {
    fail("cannot reshape {} ({}) into ({})", shape_text(shape()), counted(count, "element"), wanted);
  }
  // A reshape straight after a reshape replaces it.
  if (stages_.size() > 1 && stages_.back() == Stage(stages_.back().input)) stages_.pop_back();
  if (new_shape != shape()) stages_.emplace_back(new_shape);
  return *this;
}

std::vector<Layout> View::resolve(const Layout& source, std::vector<Shape>* copy_shapes) const {
  std::vector<Layout> chain{source};
  for (const Stage& stage : stages_) {
    if (stage.input != chain.back().shape) {
      if (const std::optional<Layout> reshaped = chain.back().reshaped(stage.input)) {
        chain.back() = *reshaped;
      } else {
        chain.push_back(Layout::dense(stage.input));
        if (copy_shapes != nullptr) copy_shapes->push_back(stage.input);
      }
    }
    Layout& layout = chain.back();
    for (int axis = 0; axis < layout.rank(); ++axis) {
      layout.offset += stage.ranges[axis].start * layout.strides[axis];
      layout.shape[axis] = stage.ranges[axis].count;
      layout.strides[axis] *= stage.ranges[axis].step;
    }
    layout = layout.permuted(stage.axes);
  }
  return chain;
}

std::optional<Index> View::index_in_view(Index index) const {
  Shape shape = source_shape();
  if (!std::ranges::equal(index, shape, [](int64_t at, int64_t size) { return at >= 0 && at < size; }))
    return std::nullopt;
  for (const Stage& stage : stages_) {
    index = unravel(ravel(index, shape), stage.input);
    for (size_t axis = 0; axis < index.size(); ++axis) {
      const auto [start, count, step] = stage.ranges[axis];
      const int64_t distance = index[axis] - start;
      if (distance % step != 0 || distance / step < 0 || distance / step >= count) return std::nullopt;
      index[axis] = distance / step;
    }
    Index kept;
    shape.clear();
    for (const int axis : stage.axes) {
      kept.push_back(index[axis]);
      shape.push_back(stage.ranges[axis].count);
    }
    index = std::move(kept);
  }
  return index;
}

Index View::source_index(Index index) const {
  const Shape& source = stages_.front().input;
  const std::vector<Layout> chain = resolve(Layout::dense(source));
  for (size_t i = chain.size(); i-- > 0;)
    index = unravel(chain[i].offset_of(index), i > 0 ? chain[i - 1].shape : source);
  return index;
}

}  // namespace tensorloupe
