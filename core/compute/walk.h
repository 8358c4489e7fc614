#pragma once

#include <array>
#include <cstdint>

#include "core/base/portable.h"
#include "core/tensor/layout.h"

namespace tensorloupe {

// A layout as kernels see it: the i-th element's offset, with adjoining axes merged.
struct Walk {
  static Walk in_index_order(const Layout& layout);
  // For work that does not care about order: ascending addresses, whatever the view.
  static Walk in_memory_order(Layout layout);

  TL_PORTABLE int64_t offset_at(int64_t i) const {
    int64_t result = offset;
    for (int axis = 0; axis + 1 < rank; ++axis) {
      const int64_t rest = i / sizes[axis];
      result += (i - rest * sizes[axis]) * strides[axis];
      i = rest;
    }
    return result + i * strides[rank - 1];
  }

  TL_PORTABLE bool is_contiguous() const { return rank == 1 && strides[0] == 1; }

  int rank = 1;
  int64_t count = 1;
  int64_t offset = 0;
  std::array<int64_t, kMaxRank> sizes{1};  // Innermost first.
  std::array<int64_t, kMaxRank> strides{1};
};

// Visits a layout along its strides, knowing each element's place in row-major order.
struct IndexedWalk {
  explicit IndexedWalk(const Layout& layout) : IndexedWalk(layout, Layout::dense(layout.shape)) {}
  // For part of a tensor, `places` is the same part of its row-major layout.
  IndexedWalk(const Layout& layout, const Layout& places);

  Walk memory;
  Walk position;
};

}  // namespace tensorloupe
