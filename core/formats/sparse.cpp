#include "core/formats/sparse.h"

#include "core/base/text.h"
#include "core/compute/host_values.h"
#include "core/formats/limits.h"
#include "core/tensor/casting.h"

namespace tensorloupe {
namespace {

Element real_sum(Element a, Element b) {
  const Encoding& type = info(a.dtype).encoding;
  if (is_integer(type)) return {a.dtype, (a.bits + b.bits) & low_mask(type.bits)};
  return a.bits == 0 ? b : Element::nearest(a.dtype, a.value() + b.value());
}

}  // namespace

void check_unstored_size(const Shape& shape) {
  if (element_count(shape) > kMostUnstoredElements) {
    fail("shape {} is mostly not stored, and the limit for that is {}", shape_text(shape),
         counted(kMostUnstoredElements, "element"));
  }
}

LazyTensor from_coordinates(const LazyTensor& indices, const LazyTensor& values, const Shape& shape) {
  check_unstored_size(shape);
  const Shape& sizes = indices.layout.shape;
  if (sizes.size() != 2 || sizes[0] > std::ssize(shape) || !is_integer(info(indices.dtype).encoding))
    fail("its sparse indices are {} {}", dtype_name(indices.dtype), shape_text(sizes));
  Shape expected(shape.begin() + sizes[0], shape.end());
  const int64_t parts = element_count(expected) * (is_complex(values.dtype) ? 2 : 1);
  expected.insert(expected.begin(), sizes[1]);
  if (values.layout.shape != expected)
    fail("its sparse values have shape {}, not {}", shape_text(values.layout.shape), shape_text(expected));

  const auto scatter = [axes = sizes[0], count = sizes[1], parts](std::span<const Tensor> inputs,
                                                                  const Tensor& output) {
    const HostValues<int64_t> index(inputs[0]);
    const DType part = part_type(output.dtype);
    const int size = element_size(part);
    zero(output.storage);
    if (parts == 0) return;  // Then the count of values is bounded by nothing.
    for (int64_t entry = 0; entry < count; ++entry) {
      int64_t position = 0;
      for (int64_t axis = 0; axis < axes; ++axis) {
        const int64_t at = index[axis * count + entry];
        if (at < 0 || at >= output.layout.shape[axis])
          fail("a sparse tensor of shape {} has the index {} along axis {}", shape_text(output.layout.shape), at, axis);
        position = position * output.layout.shape[axis] + at;
      }
      for (int64_t i = 0; i < parts; ++i) {
        std::byte* target = output.storage.data() + (position * parts + i) * size;
        const std::byte* source = inputs[1].storage.data() + (entry * parts + i) * size;
        real_sum(Element::load(part, target), Element::load(part, source)).store(target);
      }
    }
  };
  return made_on_host(values.dtype, shape, {indices, values}, scatter);
}

}  // namespace tensorloupe
