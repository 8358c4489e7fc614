#include "core/compute/plain_values.h"

#include "core/compute/memory.h"
#include "core/compute/quantized.h"

namespace tensorloupe {

bool PlainValues::reads(DType dtype, DType as) {
  if (is_block_type(dtype) || is_complex(dtype)) return false;
  if (dtype == as) return true;
  return as != DType::i64 &&
         (dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16 || element_size(dtype) == 1);
}

PlainValues::PlainValues(const Tensor& tensor)
    : data(tensor.storage.data() + tensor.layout.offset * element_size(tensor.dtype)),
      table(reinterpret_cast<const float*>(backend_for(tensor.device()).tables() + static_cast<int>(tensor.dtype))),
      dtype(tensor.dtype) {}

Tensor box_on(Device device, const Tensor& tensor, const Slab& box) {
  const Tensor stored = slab_in_memory(tensor, box, device);
  return on_device(is_block_type(stored.dtype) ? decoded(stored) : stored, device);
}

Tensor copy_as(DType dtype, const Tensor& tensor) {
  Tensor copy = allocate_tensor(tensor.device(), dtype, tensor.layout.shape);
  cast_elements(tensor, copy);
  return copy;
}

Layout without_repeats(Layout layout) {
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] == 0) layout.shape[axis] = std::min<int64_t>(layout.shape[axis], 1);
  }
  return layout;
}

Layout repeated_to(const Shape& shape, Layout layout) {
  const size_t missing = shape.size() - layout.shape.size();
  layout.strides.insert(layout.strides.begin(), missing, 0);
  for (size_t axis = missing; axis < shape.size(); ++axis) {
    if (layout.shape[axis - missing] == 1) layout.strides[axis] = 0;
  }
  layout.shape = shape;
  return layout;
}

}  // namespace tensorloupe
