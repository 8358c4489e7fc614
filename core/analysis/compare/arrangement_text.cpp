#include "core/analysis/compare/arrangement_text.h"

#include <algorithm>
#include <numeric>

#include "core/analysis/finding.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

// A layout whose offsets, in row-major order, are `order`.
std::optional<Layout> as_strides(std::span<const int64_t> order) {
  const int64_t count = std::ssize(order);
  Layout layout{{}, {}, order.front()};
  for (int64_t step = 1; step < count; step *= layout.shape.front()) {
    const int64_t stride = order[step] - order[0];
    int64_t size = 2;
    while (size * step < count && order[size * step] - order[0] == size * stride) ++size;
    if (count % (size * step) != 0) return std::nullopt;
    layout.shape.insert(layout.shape.begin(), size);
    layout.strides.insert(layout.strides.begin(), stride);
  }
  for (int64_t i = 0; i < count; ++i) {
    if (layout.offset_of(unravel(i, layout.shape)) != order[i]) return std::nullopt;
  }
  return layout;
}

std::string axes_words(const std::vector<int>& axes) {
  return fmt("{} {}", axes.size() > 1 ? "axes" : "axis", list_text({axes.begin(), axes.end()}));
}

std::string order_detail(const Alignment& alignment, std::string_view line) {
  const std::span<const int64_t> order = alignment.order;
  std::vector<int64_t> back(order.size());
  for (size_t i = 0; i < order.size(); ++i) back[order[i]] = static_cast<int64_t>(i);
  if (is_text_order(order)) return "in the order of their numbers as text: 0, 1, 10…";
  if (is_text_order(back)) return "A has them in the order of their numbers as text: 0, 1, 10…";
  const std::optional<Layout> regular = as_strides(order);
  if (!regular)
    return fmt("{} moved", alignment.moved() == 1 || line != "index" ? counted(alignment.moved(), line)
                                                                     : with_commas(alignment.moved()) + " indices");
  const auto& [sizes, strides, offset] = *regular;
  if (sizes.size() == 2 && sizes[0] == 2 && strides == Shape{-sizes[1], 1}) return "the two halves are swapped";
  if (sizes.size() == 3 && strides == Shape{sizes[2], sizes[0] * sizes[2], 1} && (sizes[0] == 3 || sizes[1] == 3)) {
    return fmt("{} has q, k and v for each of {} in turn", sizes[0] == 3 ? "B" : "A",
               counted(sizes[sizes[0] == 3 ? 1 : 0], "head"));
  }
  if (sizes.size() == 2 && strides == Shape{1, sizes[0]})
    return fmt("as a grid of {}×{} transposed, as when channels come first in one and last in the other", sizes[0],
               sizes[1]);
  return fmt("regrouped as {}", shape_text(sizes));
}

std::string order_text(const Alignment& alignment, const Shape& shape) {
  if (alignment.heads > 0) {
    return fmt("row-permuted for {} ({} rotary order)", counted(alignment.heads, "head"),
               alignment.b_interleaves ? "GGUF's" : "Hugging Face's");
  }
  if (shape.size() > 2) return fmt("permuted along axis {} ({})", alignment.axis, order_detail(alignment, "index"));
  const char* line = alignment.axis == 0 ? "row" : "column";
  return fmt("{}-permuted ({})", line, order_detail(alignment, line));
}

}  // namespace

bool is_text_order(std::span<const int64_t> order) {
  std::vector<int64_t> sorted(order.size());
  std::iota(sorted.begin(), sorted.end(), 0);
  constexpr size_t kFirstDifferent = 11;
  if (order.size() < kFirstDifferent || order[kFirstDifferent - 1] != 2) return false;
  std::ranges::sort(sorted, {}, [](int64_t number) { return std::to_string(number); });
  return std::ranges::all_of(sorted, [&](const int64_t& number) { return order[number] == &number - sorted.data(); });
}

std::string arrangement_text(const Alignment& alignment, const Shape& shape) {
  using enum Alignment::Reshaping;
  std::vector<std::string> steps;
  if (alignment.mislabelled) {
    steps.push_back(fmt("A's bytes, labelled {} where A's are {}", dtype_name(alignment.mislabelled->b),
                        dtype_name(alignment.mislabelled->a)));
  }
  if (alignment.reshape == plain) steps.push_back("reshaped to " + shape_text(alignment.views->to_b.shape()));
  if (alignment.reshape == b_is_column_major)
    steps.emplace_back("A's values in column-major order under a row-major shape");
  if (alignment.reshape == a_is_column_major)
    steps.emplace_back("row-major where A has column-major values under that shape");
  if (!alignment.axes.empty()) steps.emplace_back("transposed");
  if (!alignment.flips.empty()) steps.push_back("mirrored along " + axes_words(alignment.flips));
  if (!alignment.order.empty()) steps.push_back(order_text(alignment, shape));
  return join(steps, " and ");
}

std::optional<View> undoing_view(const Alignment& alignment, const Shape& shape) {
  View view = alignment.views ? alignment.views->to_a : View(shape);
  if (alignment.order.empty()) return view;
  const std::optional<Layout> regular = as_strides(alignment.order);
  if (!regular || std::ssize(shape) + regular->rank() > kMaxRank) return std::nullopt;
  const int axis = alignment.axis;
  const std::vector<int> in_memory = regular->axes_in_memory_order();
  Shape split = shape;
  const Shape sizes = regular->permuted(in_memory).shape;
  split.insert(split.erase(split.begin() + axis), sizes.begin(), sizes.end());
  std::vector<int> axes(split.size());
  std::iota(axes.begin(), axes.end(), 0);
  for (int i = 0; i < regular->rank(); ++i) axes[axis + in_memory[i]] = axis + i;
  view.reshape(split).permute(axes);
  for (int i = 0; i < regular->rank(); ++i) {
    if (regular->strides[i] < 0) view.flip(axis + i);
  }
  return view.reshape(shape);
}

}  // namespace tensorloupe
