#include "core/tensor/addressing.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/base/portable.h"
#include "core/base/text.h"

namespace tensorloupe {

struct Addressing::Search {
  size_t most;
  Index index;
  std::vector<Index> found;
  int steps_left = 20'000;  // In general this is a knapsack problem.
};

Addressing::Addressing(Layout layout, std::optional<IndexMap> map)
    : layout_(std::move(layout)), map_(map), lowest_(reach_of(layout_).first) {
  int64_t reach = 0;
  int64_t factor = 0;
  for (const int axis : layout_.axes_in_memory_order() | std::views::reverse) {
    if (layout_.shape[axis] <= 1) continue;
    const int64_t stride = std::abs(layout_.strides[axis]);
    axes_.insert(axes_.begin(), {axis, stride, reach, factor});
    reach += (layout_.shape[axis] - 1) * stride;
    factor = std::gcd(factor, stride);
  }
}

int64_t Addressing::slot_of(const Index& index) const {
  const int64_t offset = layout_.offset_of(index);
  return map_ ? map_->slot_of(offset) : offset;
}

void Addressing::search(Search& state, size_t depth, int64_t rest) const {
  if (depth == axes_.size()) {
    if (rest == 0) state.found.push_back(state.index);
    return;
  }
  const Axis& axis = axes_[depth];
  const int64_t size = layout_.shape[axis.number];
  if (axis.stride == 0 ? rest != 0 : rest % std::gcd(axis.stride, axis.inner_factor) != 0) return;
  const int64_t first = rest <= axis.inner_reach ? 0 : divide_up(rest - axis.inner_reach, axis.stride);
  const int64_t last = axis.stride == 0 ? size - 1 : std::min(size - 1, rest / axis.stride);
  for (int64_t i = first; i <= last && state.found.size() < state.most && state.steps_left > 0; ++i) {
    --state.steps_left;
    state.index[axis.number] = layout_.strides[axis.number] < 0 ? size - 1 - i : i;
    search(state, depth + 1, rest - i * axis.stride);
  }
}

std::vector<Index> Addressing::indices_at(int64_t slot, size_t most) const {
  const std::optional<int64_t> offset = map_ ? map_->position_at(slot) : slot;
  if (!offset || *offset < lowest_ || layout_.count() == 0) return {};
  Search state{most, Index(layout_.shape.size())};
  search(state, 0, *offset - lowest_);
  return std::move(state.found);
}

std::string Addressing::formula(const std::optional<Index>& index) const {
  const std::string result = index ? fmt(" = {}", with_commas(slot_of(*index))) : "";
  if (map_) return map_->formula(index ? std::optional(layout_.offset_of(*index)) : std::nullopt) + result;
  std::string text = fmt("{}", layout_.offset);
  constexpr std::string_view kLetters = "ijkmnpqr";
  for (int axis = 0; axis < layout_.rank(); ++axis) {
    const std::string factor = index                                    ? fmt("{}", (*index)[axis])
                               : layout_.rank() <= std::ssize(kLetters) ? std::string(1, kLetters[axis])
                                                                        : fmt("i{}", axis);
    text += fmt(" {} {}×{}", layout_.strides[axis] < 0 ? "−" : "+", factor, std::abs(layout_.strides[axis]));
  }
  return text + result;
}

void check_inside_buffer(const Layout& layout, int64_t slots) {
  const Reach reach = reach_of(layout);
  if (reach.first >= 0 && reach.end <= slots) return;
  const bool is_before = reach.first < 0;
  Index corner(layout.shape.size());
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (is_before ? layout.strides[axis] < 0 : layout.strides[axis] > 0) corner[axis] = layout.shape[axis] - 1;
  }
  fail("[{}] would lie at {}, {}", join(corner, ", "), Addressing(layout).formula(corner),
       is_before    ? "before the buffer begins"
       : slots == 0 ? "but the buffer is empty"
                    : fmt("but the buffer ends at {}", with_commas(slots - 1)));
}

std::string why_reshape_copies(const Layout& layout, const Shape& new_shape) {
  const auto step = [&](int64_t position, int64_t by) {
    return layout.offset_of(unravel(position + by, layout.shape)) - layout.offset_of(unravel(position, layout.shape));
  };
  const auto name = [&](int64_t position) { return fmt("[{}]", join(unravel(position, new_shape), ", ")); };
  const std::vector<int64_t> paces = Layout::dense(new_shape).strides;
  for (int axis = static_cast<int>(new_shape.size()) - 1; axis >= 0; --axis) {
    const int64_t pace = paces[axis];
    // A step changes only where it crosses from one line of the old shape to the next.
    for (const int64_t line : Layout::dense(layout.shape).strides | std::views::reverse) {
      for (const int64_t from : {line - 1, line - pace, line}) {
        if (from < 0 || from >= layout.count() || unravel(from, new_shape)[axis] + 1 == new_shape[axis]) continue;
        if (step(from, pace) == step(0, pace)) continue;
        return fmt("From {} to {} is {:+} in memory, but from {} to {} is {:+}. One stride cannot be both.", name(0),
                   name(pace), step(0, pace), name(from), name(from + pace), step(from, pace));
      }
    }
  }
  return "The elements are not evenly spaced along the new axes, so no strides can reach them.";
}

}  // namespace tensorloupe
