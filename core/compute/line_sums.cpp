#include "core/compute/line_sums.h"

#include "core/compute/backend.h"
#include "core/compute/streaming.h"

namespace tensorloupe {

std::vector<LineSums> sum_lines(const Tensor& tensor, int axis) {
  const Layout& layout = tensor.layout;
  std::vector<LineSums> sums(layout.shape[axis]);
  if (layout.count() == 0) return sums;
  if (is_streamed(tensor.storage)) {
    for_each_slab(
        tensor, [&](const Slab&, const Tensor& loaded) { return sum_lines(loaded, axis); },
        [&](const Slab& slab, const std::vector<LineSums>& part) {
          for (size_t i = 0; i < part.size(); ++i) sums[slab.origin[axis] + i].merge(part[i]);
        });
    return sums;
  }
  const LineWalk walk{Walk::in_index_order({{layout.shape[axis]}, {layout.strides[axis]}, 0}),
                      Walk::in_memory_order(sliced(layout, axis, 0, 1))};
  backend_for(tensor.device()).sum_lines(tensor, walk, sums);
  return sums;
}

}  // namespace tensorloupe
