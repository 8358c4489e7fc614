#include <bit>

#include "core/formats/tcnn/trainer.h"

// Morton order is a permutation of axes, once each bit of a coordinate is an axis of size 2.
namespace tensorloupe::tcnn {
namespace {

LazyTensor with_bits_regrouped(const LazyTensor& tensor, int64_t cascades, int groups, int per_group,
                               const Shape& shape) {
  Shape bits(1 + groups * per_group, 2);
  bits[0] = cascades;
  std::vector<int> axes{0};
  for (int member = 0; member < per_group; ++member) {
    for (int group = 0; group < groups; ++group) axes.push_back(1 + group * per_group + member);
  }
  return apply_view(tensor, View(tensor.layout.shape).reshape(bits).permute(axes).reshape(shape));
}

int bits_of(int64_t side) { return std::countr_zero(static_cast<uint64_t>(side)); }

}  // namespace

LazyTensor from_morton_order(const LazyTensor& flat, int64_t side) {
  const int64_t cascades = flat.layout.count() / (side * side * side);
  return with_bits_regrouped(flat, cascades, bits_of(side), 3, {cascades, side, side, side});
}

LazyTensor to_morton_order(const LazyTensor& grid) {
  const Shape& shape = grid.layout.shape;
  return with_bits_regrouped(grid, shape[0], 3, bits_of(shape[1]), {grid.layout.count()});
}

}  // namespace tensorloupe::tcnn
