#include "core/store/rebuilds.h"

#include <numeric>

#include "core/base/text.h"
#include "core/compute/cpu/ggml.h"
#include "core/compute/memory.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

// A tensor, and where in new memory as much of it as fits is to go.
struct Placed {
  LazyTensor tensor;
  Layout place;
  DType dtype = tensor.dtype;
};

// What no piece covers gets `background`.
LazyStorage::Pointer assembled(int64_t bytes, std::span<const Placed> pieces, Element background = {DType::u8, 0}) {
  std::vector<LazyStorage::Pointer> inputs;
  std::vector<Recipe> copies;
  Recipe whole{.grain = element_size(background.dtype)};
  for (const auto& [from, place, dtype] : pieces) {
    inputs.push_back(from.storage);
    const Recipe& copy = copies.emplace_back(casting_recipe(from.dtype, common_corner(from.layout, place.shape), dtype,
                                                            common_corner(place, from.layout.shape)));
    whole.grain = std::lcm(whole.grain, copy.grain);
    whole.reads_across_memory = whole.reads_across_memory || copy.reads_across_memory;
  }
  whole.make = [copies = std::move(copies), background](std::span<const Storage> loaded, const Stretch& output) {
    fill_with({output.bytes, background.dtype, Layout::dense({output.bytes.bytes / element_size(background.dtype)})},
              background);
    for (size_t i = 0; i < copies.size(); ++i) copies[i].make(loaded.subspan(i, 1), output);
  };
  return LazyStorage::made(bytes, std::move(inputs), std::move(whole));
}

}  // namespace

LazyTensor tensor_of_elements(std::vector<Element> elements, const Shape& shape) {
  const Layout layout = Layout::dense(shape);
  if (elements.empty() || (elements.size() > 1 && std::ssize(elements) != layout.count()))
    fail("shape {} needs {}, not {}", shape_text(shape), counted(layout.count(), "value"), elements.size());
  const DType dtype = elements.front().dtype;
  if (elements.size() == 1)
    return {assembled(memory_bytes(dtype, layout.count()), {}, elements.front()), dtype, layout};
  return made_on_host(dtype, shape, {}, [elements = std::move(elements)](auto, const Tensor& output) {
    for (size_t i = 0; i < elements.size(); ++i)
      elements[i].store(output.storage.data() + i * element_size(output.dtype));
  });
}

LazyTensor resized(const LazyTensor& tensor, const Shape& shape, Element fill) {
  if (std::ssize(shape) != tensor.layout.rank()) {
    fail("resizing keeps the number of axes: {} has {}, but {} has {}", shape_text(tensor.layout.shape),
         tensor.layout.rank(), shape_text(shape), shape.size());
  }
  const Layout layout = Layout::dense(shape, tensor.layout.nearest_order());
  return {assembled(memory_bytes(tensor.dtype, layout.count()), std::array{Placed{tensor, layout}},
                    cast(fill, tensor.dtype)),
          tensor.dtype, layout};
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
  return joined(std::array{tensor, LazyTensor{more.storage, more.dtype, *fitting}}, axis, tensor.dtype,
                tensor.layout.nearest_order());
}

LazyTensor joined(std::span<const LazyTensor> tensors, int axis, DType dtype, Order order) {
  Shape shape = tensors.front().layout.shape;
  for (const LazyTensor& tensor : tensors.subspan(1)) shape[axis] += tensor.layout.shape[axis];
  const Layout layout = Layout::dense(shape, order);
  std::vector<Placed> pieces;
  int64_t start = 0;
  for (const LazyTensor& tensor : tensors) {
    pieces.push_back({tensor, sliced(layout, axis, start, tensor.layout.shape[axis]), dtype});
    start += tensor.layout.shape[axis];
  }
  return {assembled(element_size(dtype) * layout.count(), pieces), dtype, layout};
}

LazyTensor placed_together(DType dtype, const Shape& shape, std::span<const std::pair<Index, LazyTensor>> pieces) {
  const Layout layout = Layout::dense(shape);
  std::vector<Placed> placed;
  placed.reserve(pieces.size());
  for (const auto& [origin, tensor] : pieces)
    placed.push_back({tensor, Slab{origin, tensor.layout.shape}.within(layout)});
  return {assembled(memory_bytes(dtype, layout.count()), placed), dtype, layout};
}

LazyTensor relaid(const LazyTensor& tensor, Order order, int64_t pitch) {
  const Layout layout = pitched_layout(tensor.layout.shape, order, pitch);
  if (pitch == 0 || layout.count() == 0) return lazy_dense_copy(tensor, order);
  const int64_t lines = layout.count() / (order == Order::row_major ? layout.shape.back() : layout.shape.front());

  return {assembled(lines * pitch * element_size(tensor.dtype), std::array{Placed{tensor, layout}}), tensor.dtype,
          layout};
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
  std::vector<Placed> pieces;
  for (const LazyTensor& tensor : tensors) {
    const Layout place = packer.place(element_size(tensor.dtype), tensor.layout.shape, tensor.layout.nearest_order());
    result.push_back({nullptr, tensor.dtype, place});
    pieces.push_back({tensor, place});
  }
  const LazyStorage::Pointer storage = assembled(packer.bytes(), pieces);
  for (LazyTensor& tensor : result) tensor.storage = storage;
  return result;
}

}  // namespace tensorloupe
