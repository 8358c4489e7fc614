#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/compute/pair_sums.h"
#include "core/compute/streaming.h"

// The shape of the cells that a kernel got wrong. Rows and columns are the last two axes.
namespace tensorloupe {

struct Pattern {
  enum class Kind : uint8_t { scattered, edge, periodic, heads, tiles_moved, tiles_transposed, shifted, pitch };
  static constexpr size_t kMostBoxes = 512;

  std::string_view name() const;

  Kind kind = Kind::scattered;
  std::string clause;       // Completes "B is …".
  std::vector<Slab> boxes;  // To outline, in a's indices. Only the first, of many.

  std::optional<int64_t> rows_from;
  std::optional<int64_t> columns_from;
  std::string_view along;  // "rows", "columns" or "flat".
  int64_t period = 0;
  int64_t phase = 0;
  int axis = 0;
  std::vector<int64_t> heads;
  std::array<int64_t, 2> tile{};
  std::array<int64_t, 2> by{};
  int64_t pitch = 0;
};

// For the two as they lie, whose sums under the tolerance are `sums`. It also looks past rounding.
Pattern find_pattern(const Tensor& a, const Tensor& b, const PairSums& sums, const Tolerance& tolerance);

}  // namespace tensorloupe
