#pragma once

#include <cstdint>

#include "core/base/portable.h"

namespace tensorloupe {

// How a cell's elements become one number. Whichever it is, a NaN among them gives NaN; else +Inf; else -Inf.
enum class Summary : uint8_t { extreme, mean, rms, min, max };

// Cuts one axis into consecutive cells of `elements` / `per_cells` elements each. No cell is empty.
struct Bins {
  static Bins of_size(int64_t size, int64_t first, int64_t end) {
    return {first, end, divide_up(end - first, size), size, 1};
  }
  // Exactly `cells` cells, whose sizes differ by at most one. There must be at least as many elements.
  static Bins spread(int64_t cells, int64_t extent) { return {0, extent, cells, extent, cells}; }

  TL_PORTABLE int64_t edge(int64_t cell) const {
    const int64_t scaled = cell == 0 ? 0 : cell * elements - skipped;
    const int64_t position = first + (per_cells == 1 ? scaled : divide_up(scaled, per_cells));
    return position < end ? position : end;
  }
  int64_t size(int64_t cell) const { return edge(cell + 1) - edge(cell); }
  int64_t cell_of(int64_t position) const { return ((position - first) * per_cells + skipped) / elements; }

  // The cells that hold these positions, with the first and last cut short.
  Bins clipped(int64_t from, int64_t to) const {
    return {from,     to,        cell_of(to - 1) - cell_of(from) + 1,
            elements, per_cells, ((from - first) * per_cells + skipped) % elements};
  }

  int64_t largest_size() const { return divide_up(elements, per_cells); }
  bool operator==(const Bins&) const = default;

  int64_t first = 0;
  int64_t end = 0;
  int64_t cells = 0;
  int64_t elements = 1;
  int64_t per_cells = 1;
  int64_t skipped = 0;  // What the first cell lacks, in elements times `per_cells`.
};

}  // namespace tensorloupe
