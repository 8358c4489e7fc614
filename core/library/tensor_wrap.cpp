#include "tensorloupe/tensor_wrap.h"

#include "core/base/text.h"
#include "core/compute/memory.h"

namespace tensorloupe::detail {
namespace {

// The layout of whole C++ elements, without the axis of their lanes.
Layout without_lanes(Layout layout, const ElementType& type, int rank) {
  const int64_t lanes = std::max<int64_t>(type.lanes, 1);
  if (layout.rank() == rank && lanes == 1) return layout;
  if (layout.rank() != rank + 1 || layout.shape.back() != lanes) {
    fail("a wrap of rank {}{} cannot cover shape {}", rank,
         lanes > 1 ? fmt(", whose elements take a further axis of {},", lanes) : "", shape_text(layout.shape));
  }
  if (lanes > 1 && layout.strides.back() != 1 && layout.count() > 0)
    fail("the {} parts of an element must adjoin, but the last stride is {}", lanes, layout.strides.back());
  layout.shape.pop_back();
  layout.strides.pop_back();
  return layout;
}

}  // namespace

void check_wrap(const void* data, const ElementType& type, std::span<const int64_t> fixed,
                std::span<const int64_t> strides) {
  if (reinterpret_cast<uintptr_t>(data) % type.alignment != 0)
    fail("the first element is not aligned to {} bytes", type.alignment);
  for (size_t axis = 0; axis < fixed.size(); ++axis) {
    if (fixed[axis] != kDynamic && fixed[axis] != strides[axis])
      fail("the wrap fixes the stride of axis {} at {} bytes, but it is {}", axis, fixed[axis], strides[axis]);
    if (strides[axis] % type.alignment != 0)
      fail("the stride of axis {}, {} bytes, is not aligned to {}", axis, strides[axis], type.alignment);
  }
}

void* bind_wrap(const Tensor& tensor, const ElementType& type, bool writable, std::span<int64_t> strides) {
  check_tensor(tensor);
  if (tensor.dtype != type.dtype)
    fail("a wrap of {} cannot cover a tensor of {}", dtype_name(type.dtype), dtype_name(tensor.dtype));
  if (writable && tensor.storage.read_only) fail("the tensor is read-only; wrap it with a const element type");
  const Layout layout = without_lanes(tensor.layout, type, static_cast<int>(strides.size()));
  const int size = element_size(tensor.dtype);
  const bool empty = layout.count() == 0;
  const std::vector<int64_t> fixed(strides.begin(), strides.end());
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t stride = layout.strides[axis] * size;
    // A stride that is never stepped along may be anything.
    if (!empty && layout.shape[axis] > 1) {
      strides[axis] = stride;
    } else if (fixed[axis] == kDynamic) {
      strides[axis] = stride % type.alignment == 0 ? stride : 0;
    }
  }
  void* data = empty ? nullptr : tensor.storage.data() + layout.offset * size;
  check_wrap(data, type, fixed, strides);
  return data;
}

void check_pitch(int64_t pitch, int64_t least, const char* what) {
  if (least < 0) fail("{} cannot have a negative size", what);
  if (pitch < least) fail("a pitch of {} bytes is less than {} of {}", pitch, what, least);
}

Tensor batched(const Tensor& tensor, int rank_without_batch) {
  return tensor.layout.rank() == rank_without_batch ? view_of(tensor, "[None]") : tensor;
}

}  // namespace tensorloupe::detail
