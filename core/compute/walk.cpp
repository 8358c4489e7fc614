#include "core/compute/walk.h"

namespace tensorloupe {

Walk Walk::in_index_order(const Layout& layout) {
  Walk walk;
  walk.count = layout.count();
  walk.offset = layout.offset;
  if (walk.count <= 1) return walk;
  walk.rank = 0;
  for (int axis = layout.rank() - 1; axis >= 0; --axis) {
    if (layout.shape[axis] == 1) continue;
    const int last = walk.rank - 1;
    if (last >= 0 && layout.strides[axis] == walk.strides[last] * walk.sizes[last]) {
      walk.sizes[last] *= layout.shape[axis];
    } else {
      walk.sizes[walk.rank] = layout.shape[axis];
      walk.strides[walk.rank++] = layout.strides[axis];
    }
  }
  return walk;
}

Walk Walk::in_memory_order(Layout layout) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] >= 0) continue;
    layout.offset += (layout.shape[axis] - 1) * layout.strides[axis];
    layout.strides[axis] = -layout.strides[axis];
  }
  return in_index_order(layout.permuted(layout.axes_in_memory_order()));
}

IndexedWalk::IndexedWalk(const Layout& layout, const Layout& places) {
  const std::vector<int> axes = layout.axes_in_memory_order();
  memory = Walk::in_index_order(layout.permuted(axes));
  position = Walk::in_index_order(places.permuted(axes));
}

}  // namespace tensorloupe
