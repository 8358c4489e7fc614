#include "core/store/products.h"

#include "core/base/text.h"
#include "core/compute/products.h"

namespace tensorloupe {

LazyTensor lazy_product(const LazyTensor& left, const LazyTensor& right, double factor, DType dtype) {
  const Shape& ours = left.layout.shape;
  const Shape& theirs = right.layout.shape;
  const size_t rank = ours.size();
  if (rank < 2 || theirs.size() != rank || ours.back() != theirs[rank - 2] ||
      !std::equal(ours.begin(), ours.end() - 2, theirs.begin()))
    fail("cannot multiply {} by {}", shape_text(ours), shape_text(theirs));
  Shape shape = ours;
  shape.back() = theirs.back();
  const int64_t bytes = memory_bytes(dtype, element_count(shape));
  const Layout dense = Layout::dense(shape);
  const int64_t inner = ours.back();
  const auto make = [=](std::span<const Storage> inputs, const Stretch& output) {
    for_each_box(output, dtype, dense, [&](const Slab& box, const Tensor& out) {
      const auto part = [&](const LazyTensor& operand, const Storage& storage, size_t inner_axis) {
        Slab lines = box;
        lines.origin[inner_axis] = 0;
        lines.shape[inner_axis] = inner;
        return Tensor{storage, operand.dtype, lines.within(operand.layout)};
      };
      multiply(part(left, inputs.front(), rank - 1), part(right, inputs.back(), rank - 2), out, factor);
    });
  };
  std::vector inputs{left.storage};
  if (right.storage != left.storage) inputs.push_back(right.storage);
  // As for an adapter's factors, which are no burden to read again.
  constexpr int64_t kShortInner = 256;
  return {LazyStorage::made(bytes, std::move(inputs),
                            {.make = make,
                             .grain = element_size(dtype),
                             .reads_across_memory = inner > kShortInner,
                             .is_costly = inner > kShortInner}),
          dtype, dense};
}

}  // namespace tensorloupe
