#include "core/compute/products.h"

#include "core/base/progress.h"
#include "core/compute/memory.h"
#include "core/compute/plain_values.h"

namespace tensorloupe {
namespace {

// One operand as [batch, line, inner], in the device's memory.
Tensor operand_on(Device device, const Tensor& tensor) {
  Tensor own = box_on(device, tensor.with_layout(without_repeats(tensor.layout)),
                      Slab::all_of(without_repeats(tensor.layout).shape));
  own.layout = repeated_to(tensor.layout.shape, own.layout);
  return own;
}

Tensor operand_as(DType dtype, const Tensor& tensor) {
  if (tensor.dtype == dtype) return tensor;
  const Layout own = without_repeats(tensor.layout);
  const Tensor copy = allocate_tensor(tensor.device(), dtype, own.shape).with_layout(dense_like(own));
  cast_elements(tensor.with_layout(own), copy);
  return copy.with_layout(repeated_to(tensor.layout.shape, copy.layout));
}

Product product_of(const Tensor& left, const Tensor& right, const Tensor& out, double factor, bool adds) {
  const auto start = [](const Tensor& tensor) {
    return tensor.storage.data() + tensor.layout.offset * element_size(tensor.dtype);
  };
  const auto operand = [&](const Tensor& tensor) {
    const std::vector<int64_t>& strides = tensor.layout.strides;
    return Product::Operand{start(tensor), strides[0], strides[1], strides[2]};
  };
  const Shape& shape = out.layout.shape;
  return {left.dtype,
          operand(left),
          operand(right),
          start(out),
          out.layout.strides[0],
          out.layout.strides[1],
          shape[0],
          shape[1],
          shape[2],
          left.layout.shape[2],
          factor,
          adds};
}

// Halves the work until its operands are small enough to be read, decoded or packed at once.
void multiply_in_tiles(const Tensor& left, const Tensor& right, const Tensor& out, double factor, bool adds) {
  const Device device = out.device();
  const int64_t most = int64_t{1} << (device == Device::cpu ? 24 : 26);
  const auto part = [](const Tensor& tensor, int axis, int half) {
    if (axis < 0) return tensor;
    const int64_t size = tensor.layout.shape[axis];
    const int64_t cut = size >= 512 ? size / 512 * 256 : size / 2;
    return tensor.with_layout(sliced(tensor.layout, axis, half * cut, half == 0 ? cut : size - cut));
  };
  const Shape& shape = out.layout.shape;
  const int64_t inner = left.layout.shape[2];
  if (std::max(left.layout.count(), right.layout.count()) > most) {
    const int64_t longest = std::max({shape[1], shape[2], inner});
    const auto [in_left, in_right, in_out] = shape[0] > 1          ? std::array{0, 0, 0}
                                             : longest == shape[1] ? std::array{1, -1, 1}
                                             : longest == shape[2] ? std::array{-1, 1, 2}
                                                                   : std::array{2, 2, -1};
    for (int half = 0; half < 2; ++half) {
      const ProgressScope scope(half, 1, 2);
      multiply_in_tiles(part(left, in_left, half), part(right, in_right, half), part(out, in_out, half), factor,
                        adds || (half == 1 && in_out < 0));
    }
    return;
  }
  report_progress(0, 1);
  const Tensor rows = operand_on(device, left);
  const Tensor columns = operand_on(device, right);
  const bool are_narrow = rows.dtype == columns.dtype && (rows.dtype == DType::bf16 || rows.dtype == DType::f16);
  if (are_narrow && out.dtype == DType::f32 &&
      backend_for(device).multiply_narrow(product_of(rows, columns, out, factor, adds)))
    return;
  backend_for(device).multiply(
      product_of(operand_as(out.dtype, rows), operand_as(out.dtype, columns), out, factor, adds));
}

}  // namespace

void multiply(const Tensor& left, const Tensor& right, const Tensor& out, double factor, bool adds) {
  if (out.layout.count() == 0) return;
  if (left.layout.shape.back() == 0) return adds ? void() : fill_with(out, Element{out.dtype, 0});
  const int rank = out.layout.rank();
  const auto turned = [](const Tensor& tensor) { return tensor.with_layout(tensor.layout.permuted({0, 2, 1})); };
  if (rank == 3) return multiply_in_tiles(left, turned(right), out, factor, adds);
  const int64_t count = rank == 2 ? 1 : out.layout.shape.front();
  for (int64_t i = 0; i < count; ++i) {
    const ProgressScope scope(i, 1, count);
    const auto toward_three_axes = [&](Tensor tensor) {
      Layout& layout = tensor.layout;
      if (rank == 2) return tensor.with_layout(repeated_to({1, layout.shape[0], layout.shape[1]}, layout));
      layout.offset += i * layout.strides.front();
      layout.shape.erase(layout.shape.begin());
      layout.strides.erase(layout.strides.begin());
      return tensor;
    };
    multiply(toward_three_axes(left), toward_three_axes(right), toward_three_axes(out), factor, adds);
  }
}

}  // namespace tensorloupe
