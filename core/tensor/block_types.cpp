#include "core/tensor/block_types.h"

#include "core/base/portable.h"
#include "core/base/text.h"

namespace tensorloupe {

static_assert(std::ranges::is_sorted(kBlockTypes, {}, &BlockType::dtype));

Reach blocks_in_reach(DType dtype, const Layout& layout) {
  const Reach elements = reach_of(layout);
  if (elements.length() == 0) return {};
  return {elements.first / block_type(dtype).elements, divide_up(elements.end, block_type(dtype).elements)};
}

Reach bytes_in_reach(DType dtype, const Layout& layout) {
  return (is_block_type(dtype) ? blocks_in_reach(dtype, layout) : reach_of(layout)).times(unit_of(dtype).bytes);
}

bool rows_are_whole_blocks(DType dtype, const Shape& shape) {
  return !shape.empty() && shape.back() % block_type(dtype).elements == 0;
}

void check_whole_blocks(DType dtype, const Shape& shape) {
  if (rows_are_whole_blocks(dtype, shape)) return;
  fail("{} needs rows that are a multiple of {} long, not shape {}", dtype_name(dtype), block_type(dtype).elements,
       shape_text(shape));
}

bool holds_whole_blocks(DType dtype, const Layout& layout) {
  return rows_are_whole_blocks(dtype, layout.shape) && layout.is_dense(Order::row_major) &&
         layout.offset % block_type(dtype).elements == 0;
}

std::optional<BlockBorders> borders_in(const Layout& layout, int64_t block_elements) {
  std::optional<BlockBorders> borders;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t stride = layout.strides[axis];
    if (layout.shape[axis] <= 1 || stride % block_elements == 0) continue;
    if (borders || block_elements % stride != 0) return std::nullopt;
    const int64_t place = layout.offset % block_elements;
    const int64_t every = block_elements / std::abs(stride);
    const int64_t first = stride > 0 ? divide_up(block_elements - place, stride) : place / -stride + 1;
    borders = {axis, first % every, every};
  }
  return borders;
}

}  // namespace tensorloupe
