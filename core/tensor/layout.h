#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tensorloupe {

using Shape = std::vector<int64_t>;  // Outermost first.
using Index = std::vector<int64_t>;

inline constexpr int kMaxRank = 32;

enum class Order : uint8_t { row_major, column_major };

// Fails for a shape that is negative, has too many axes, or is too large to address.
int64_t element_count(const Shape& shape);
std::string shape_text(const Shape& shape);  // 3×4, or "scalar"
Shape parse_shape(std::string_view text);    // 3x4

void check_index(const Index& index, const Shape& shape);
// Between an index and its place in row-major order.
Index unravel(int64_t position, const Shape& shape);
int64_t ravel(const Index& index, const Shape& shape);

// Element `index` lies at offset + Σ index·strides. All in elements; strides may be negative.
struct Layout {
  Shape shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;

  static Layout dense(const Shape& shape, Order order = Order::row_major);

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const { return element_count(shape); }
  int64_t offset_of(const Index& index) const;

  bool is_dense(Order order) const;
  // Axes from the largest stride to the smallest.
  std::vector<int> axes_in_memory_order() const;
  // Column-major if the first axis moves fastest through memory, gaps or not.
  Order nearest_order() const;

  Layout permuted(const std::vector<int>& axes) const;
  Layout transposed() const;
  // Empty if strides cannot express it.
  std::optional<Layout> reshaped(const Shape& new_shape) const;

  bool operator==(const Layout&) const = default;
};

}  // namespace tensorloupe
