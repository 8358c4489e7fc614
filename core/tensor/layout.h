#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorloupe/tensor.h"

namespace tensorloupe {

inline constexpr int kMaxRank = 32;

// Fails for a shape that is negative, has too many axes, or is too large to address.
int64_t element_count(const Shape& shape);
std::string shape_text(const Shape& shape);  // 3×4, or "scalar"
Shape parse_shape(std::string_view text);    // 3x4

// Any whole numbers, between crosses or commas. A failure says that the text is not `expected`.
std::vector<int64_t> parse_sizes(std::string_view text, std::string_view expected);

void check_index(const Index& index, const Shape& shape);
bool is_inside(const Index& index, const Shape& shape);
// Between an index and its place in row-major order.
Index unravel(int64_t position, const Shape& shape);
int64_t ravel(const Index& index, const Shape& shape);

// Each line along the fastest axis begins `pitch` elements after the one before. 0 means no gaps.
Layout pitched_layout(const Shape& shape, Order order, int64_t pitch);
// The pitch that gives this layout, if it has gaps between its lines and is otherwise dense.
std::optional<int64_t> pitch_of(const Layout& layout);
// No gaps and no reversed axes, but the axes lie in memory in the same order.
Layout dense_like(const Layout& layout);
Layout sliced(Layout layout, int axis, int64_t first, int64_t count);
// The part of `layout` whose indices are inside `shape` too.
Layout common_corner(Layout layout, const Shape& shape);

// Lays dense tensors one after another in one allocation, each aligned to its own elements.
class BackToBack {
 public:
  Layout place(int element_bytes, const Shape& shape, Order order);
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

// The offsets from a layout's lowest element to just past its highest. Empty if it has no elements.
struct Reach {
  int64_t length() const { return end - first; }
  bool meets(const Reach& other) const { return std::max(first, other.first) < std::min(end, other.end); }
  Reach times(int64_t size) const { return {first * size, end * size}; }

  int64_t first = 0;
  int64_t end = 0;
};

// Fails for strides that do not match the shape, or are too large to address.
Reach reach_of(const Layout& layout);
// Whether two indices may name one element. Interleaved axes count, even where they happen to miss each other.
bool may_overlap_itself(const Layout& layout);
// For a layout about to be written: which of two values would stay in one element is a race.
void check_no_self_overlap(const Layout& layout);

}  // namespace tensorloupe
