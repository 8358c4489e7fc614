#include "core/formats/torch/derived.h"

#include "core/base/text.h"
#include "core/compute/host_values.h"
#include "core/formats/sparse.h"
#include "core/store/rebuilds.h"
#include "core/store/reinterpret.h"
#include "core/tensor/encoding.h"

namespace tensorloupe::torch {

LazyTensor with_flipped_signs(const LazyTensor& tensor, bool conjugated, bool negated) {
  if (!negated && !(conjugated && is_complex(tensor.dtype))) return tensor;
  const DType part = part_type(tensor.dtype);
  return made_on_host(tensor.dtype, tensor.layout.shape, {tensor}, [=](auto inputs, const Tensor& output) {
    const int size = element_size(part);
    for (int64_t i = 0; i < output.storage.bytes / size; ++i) {
      Element element = Element::load(part, inputs.front().storage.data() + i * size);
      const bool is_imaginary = is_complex(output.dtype) && i % 2 == 1;
      if (negated != (conjugated && is_imaginary)) element = Element::nearest(part, -element.value());
      element.store(output.storage.data() + i * size);
    }
  });
}

LazyTensor from_complex_halves(const LazyTensor& pairs) {
  const LazyTensor halves{lazy_dense_copy(pairs, Order::row_major).storage, DType::f16,
                          Layout::dense({2 * pairs.layout.count()})};
  return {converted(halves, DType::f32).storage, DType::c64, Layout::dense(pairs.layout.shape)};
}

LazyTensor from_packed_f4(const LazyTensor& pairs) {
  return reinterpreted(lazy_dense_copy(pairs, Order::row_major), {.dtype = DType::f4_e2m1}).tensor;
}

LazyTensor dequantized(const LazyTensor& codes, const LazyTensor& scales, const LazyTensor& zeros,
                       std::optional<int64_t> axis) {
  const Shape& shape = codes.layout.shape;
  if (axis && (*axis < 0 || *axis >= std::ssize(shape)))
    fail("it is quantized along axis {}, which it does not have", *axis);
  const int64_t channels = axis ? shape[*axis] : 1;
  if (scales.layout.count() != channels || zeros.layout.count() != channels)
    fail("it needs {} and as many zero points", counted(channels, "scale"));
  const int64_t run = axis ? Layout::dense(shape).strides[*axis] : 1;
  return made_on_host(DType::f32, shape, {codes, scales, zeros}, [=](auto inputs, const Tensor& output) {
    const HostValues<double> code(inputs[0]);
    const HostValues<float> scale(inputs[1]);
    const HostValues<double> zero_point(inputs[2]);
    write_each(output, [&](int64_t i) {
      const int64_t channel = i / run % channels;
      return static_cast<float>(code[i] - zero_point[channel]) * scale[channel];
    });
  });
}

LazyTensor from_compressed(const LazyTensor& starts, const LazyTensor& indices, const LazyTensor& values,
                           const Shape& shape, bool by_column) {
  if (shape.size() < 2 || starts.layout.shape != Shape{shape[by_column ? 1 : 0] + 1} || indices.layout.rank() != 1)
    fail("batched sparse tensors are not supported");
  const int64_t count = indices.layout.count();
  const auto expand = [=](std::span<const Tensor> inputs, const Tensor& output) {
    const HostValues<int64_t> start(inputs[0]);
    const HostValues<int64_t> index(inputs[1]);
    auto* coordinates = reinterpret_cast<int64_t*>(output.storage.data());
    int64_t line = 0;
    for (int64_t i = 0; i < count; ++i) {
      while (line + 1 < start.size() && start[line + 1] <= i) ++line;
      coordinates[by_column ? count + i : i] = line;
      coordinates[by_column ? i : count + i] = index[i];
    }
  };
  return from_coordinates(made_on_host(DType::i64, {2, count}, {starts, indices}, expand), values, shape);
}

}  // namespace tensorloupe::torch
