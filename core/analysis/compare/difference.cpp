#include "core/analysis/compare/difference.h"

#include <array>

#include "core/compute/element_jobs.h"
#include "core/compute/picking.h"

namespace tensorloupe {
namespace {

DType type_of_difference(DType a, DType b) { return real_type_for(a) == DType::f64 ? DType::f64 : real_type_for(b); }

void subtract_box(const Tensor& a, const Tensor& b, const Slab& box, const Tensor& out) {
  for (const Tensor* side : {&a, &b}) {
    const Tensor values = readable(on_device(slab_in_memory(*side, box, out.device()), out.device()));
    run_job(out.device(), {SubtractJob{ValueReader(values), RealArray(out), side == &a}, values.layout.count()});
  }
}

}  // namespace

Tensor difference(const Tensor& a, const Tensor& b) {
  return derived_tensor(
      a, type_of_difference(a.dtype, b.dtype), a.layout.shape,
      [b](const Tensor& source, const Slab& box, const Tensor& out) { subtract_box(source, b, box, out); });
}

LazyTensor lazy_difference(const LazyTensor& a, const LazyTensor& b) {
  const DType dtype = type_of_difference(a.dtype, b.dtype);
  // In the order of a's memory.
  const std::vector<int> order = a.layout.axes_in_memory_order();
  const std::array types{a.dtype, b.dtype};
  const std::array layouts{a.layout.permuted(order), b.layout.permuted(order)};
  const Layout dense = Layout::dense(layouts.front().shape);
  const auto subtract = [=](std::span<const Storage> inputs, const Stretch& output) {
    for_each_box(output, dtype, dense, [&](const Slab& box, const Tensor& elements) {
      subtract_box({inputs[0], types[0], layouts[0]}, {inputs[1], types[1], layouts[1]}, box, elements);
    });
  };
  return {LazyStorage::made(memory_bytes(dtype, dense.count()), {a.storage, b.storage},
                            {subtract, element_size(dtype), !lie_alike(a.layout, b.layout)}),
          dtype, dense_like(a.layout)};
}

}  // namespace tensorloupe
