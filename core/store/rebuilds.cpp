#include "core/store/rebuilds.h"

#include "core/base/text.h"
#include "core/compute/cpu/ggml.h"
#include "core/compute/memory.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

LazyStorage::Piece copy_into(const LazyTensor& from, const Layout& place) {
  return {from.storage, [dtype = from.dtype, layout = from.layout, place](const Storage& input, const Storage& output) {
            copy_common_corner({input, dtype, layout}, {output, dtype, place});
          }};
}

LazyStorage::Piece zeros() {
  return {nullptr, [](const Storage&, const Storage& output) { zero(output); }};
}

LazyTensor assembled(DType dtype, const Layout& layout, std::vector<LazyStorage::Piece> pieces) {
  return {LazyStorage::assembled(memory_bytes(dtype, layout.count()), std::move(pieces)), dtype, layout};
}

}  // namespace

LazyTensor tensor_of_elements(std::vector<Element> elements, const Shape& shape) {
  const Layout layout = Layout::dense(shape);
  if (elements.empty() || (elements.size() > 1 && std::ssize(elements) != layout.count()))
    fail("shape {} needs {}, not {}", shape_text(shape), counted(layout.count(), "value"), elements.size());
  const DType dtype = elements.front().dtype;
  const auto write = [elements = std::move(elements), dtype, layout](const Storage&, const Storage& output) {
    if (elements.size() == 1) {
      fill_with({output, dtype, layout}, elements.front());
      return;
    }
    const Tensor host = allocate_tensor(Device::cpu, dtype, layout.shape);
    for (size_t i = 0; i < elements.size(); ++i) elements[i].store(host.storage.data() + i * element_size(dtype));
    copy_tensor(host, {output, dtype, layout});
  };
  return assembled(dtype, layout, {{nullptr, write}});
}

LazyTensor resized(const LazyTensor& tensor, const Shape& shape, Element fill) {
  if (std::ssize(shape) != tensor.layout.rank()) {
    fail("resizing keeps the number of axes: {} has {}, but {} has {}", shape_text(tensor.layout.shape),
         tensor.layout.rank(), shape_text(shape), shape.size());
  }
  const Layout layout = Layout::dense(shape, tensor.layout.nearest_order());
  const auto background = [dtype = tensor.dtype, layout, fill](const Storage&, const Storage& output) {
    fill_with({output, dtype, layout}, fill);
  };
  return assembled(tensor.dtype, layout, {{nullptr, background}, copy_into(tensor, layout)});
}

std::optional<Layout> layout_to_append(const Shape& shape, int axis, const Layout& more) {
  Layout result = more;
  if (more.shape.size() + 1 == shape.size()) {
    result.shape.insert(result.shape.begin() + axis, 1);
    result.strides.insert(result.strides.begin() + axis, 0);
  }
  if (result.shape.size() != shape.size()) return std::nullopt;
  Shape wanted = shape;
  wanted[axis] = result.shape[axis];
  return result.shape == wanted ? std::optional(result) : std::nullopt;
}

LazyTensor appended(const LazyTensor& tensor, int axis, const LazyTensor& more) {
  const Shape& old_shape = tensor.layout.shape;
  if (axis < 0 || axis >= tensor.layout.rank()) fail("shape {} has no axis {}", shape_text(old_shape), axis);
  const std::optional<Layout> fitting = layout_to_append(old_shape, axis, more.layout);
  if (!fitting || more.dtype != tensor.dtype) {
    fail("cannot append {} {} to {} {} along axis {}", dtype_name(more.dtype), shape_text(more.layout.shape),
         dtype_name(tensor.dtype), shape_text(old_shape), axis);
  }
  Shape shape = old_shape;
  shape[axis] += fitting->shape[axis];
  const Layout layout = Layout::dense(shape, tensor.layout.nearest_order());
  const Layout tail = sliced(layout, axis, old_shape[axis], fitting->shape[axis]);
  return assembled(tensor.dtype, layout,
                   {copy_into(tensor, layout), copy_into({more.storage, more.dtype, *fitting}, tail)});
}

LazyTensor relaid(const LazyTensor& tensor, Order order, int64_t pitch) {
  const Layout layout = pitched_layout(tensor.layout.shape, order, pitch);
  if (pitch == 0 || layout.count() == 0) return lazy_dense_copy(tensor, order);
  const int64_t lines = layout.count() / (order == Order::row_major ? layout.shape.back() : layout.shape.front());

  return {LazyStorage::assembled(lines * pitch * element_size(tensor.dtype), {zeros(), copy_into(tensor, layout)}),
          tensor.dtype, layout};
}

LazyTensor converted(const LazyTensor& tensor, DType dtype) {
  check_castable(tensor.dtype, dtype);
  if (is_block_type(dtype)) {
    cpu::check_has_quantizer(dtype);
    check_whole_blocks(dtype, tensor.layout.shape);
  }
  return lazy_dense_copy(tensor, is_block_type(dtype) ? Order::row_major : tensor.layout.nearest_order(), dtype);
}

std::vector<LazyTensor> packed_together(std::span<const LazyTensor> tensors) {
  BackToBack packer;
  std::vector<LazyTensor> result;
  // Alignment may leave gaps.
  std::vector<LazyStorage::Piece> pieces{zeros()};
  for (const LazyTensor& tensor : tensors) {
    const Layout place = packer.place(element_size(tensor.dtype), tensor.layout.shape, tensor.layout.nearest_order());
    result.push_back({nullptr, tensor.dtype, place});
    pieces.push_back(copy_into(tensor, place));
  }
  const LazyStorage::Pointer storage = LazyStorage::assembled(packer.bytes(), std::move(pieces));
  for (LazyTensor& tensor : result) tensor.storage = storage;
  return result;
}

}  // namespace tensorloupe
