#include "core/store/products.h"

#include "core/base/text.h"
#include "core/compute/element_jobs.h"
#include "core/compute/picking.h"

namespace tensorloupe {

LazyTensor lazy_product(const LazyTensor& left, const LazyTensor& right, double factor) {
  const Shape& ours = left.layout.shape;
  const Shape& theirs = right.layout.shape;
  if (ours.size() != 2 || theirs.size() != 2 || ours.back() != theirs.front())
    fail("cannot multiply {} by {}", shape_text(ours), shape_text(theirs));
  const Layout dense = Layout::dense({ours.front(), theirs.back()});
  const auto multiply = [=](std::span<const Storage> inputs, const Stretch& output) {
    for_each_box(output, DType::f32, dense, [&](const Slab& box, const Tensor& out) {
      const int64_t inner = left.layout.shape.back();
      const Tensor rows =
          floats_of({inputs[0], left.dtype, left.layout}, {{box.origin[0], 0}, {box.shape[0], inner}}, out.device());
      const Tensor columns =
          floats_of({inputs[1], right.dtype, right.layout}, {{0, box.origin[1]}, {inner, box.shape[1]}}, out.device());
      run_job(out.device(), {ProductJob{floats_in(rows), floats_in(columns), inner, box.shape[1],
                                        static_cast<float>(factor), floats_in(out)},
                             box.shape[0] * divide_up(box.shape[1], ProductJob::kRun), std::max<int64_t>(inner, 1)});
    });
  };
  return {LazyStorage::made(memory_bytes(DType::f32, element_count(dense.shape)), {left.storage, right.storage},
                            {multiply, sizeof(float)}),
          DType::f32, dense};
}

}  // namespace tensorloupe
