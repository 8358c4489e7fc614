#include "core/compute/memory.h"

#include <array>

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/walk.h"

namespace tensorloupe {
namespace {

int64_t checked_offset(const Layout& layout, const Index& index) {
  check_index(index, layout.shape);
  return layout.offset_of(index);
}

}  // namespace

Tensor allocate_tensor(Device device, DType dtype, const Shape& shape, Order order) {
  return {backend_for(device).allocate(element_count(shape) * element_size(dtype)), dtype, Layout::dense(shape, order)};
}

Storage copy_storage(const Storage& storage, Device device) {
  Storage copy = backend_for(device).allocate(storage.bytes);
  backend_for(device == Device::cpu ? storage.device : device).copy_bytes(copy.data(), storage.data(), storage.bytes);
  return copy;
}

void copy_elements(const Tensor& from, const Tensor& to) {
  if (from.dtype != to.dtype || from.layout.shape != to.layout.shape || from.device() != to.device()) {
    fail("cannot copy {} {} to {} {}: type, shape and device must agree", info(from.dtype).name,
         shape_text(from.layout.shape), info(to.dtype).name, shape_text(to.layout.shape));
  }
  if (to.layout.count() == 0) return;
  const std::vector<int> axes = to.layout.axes_in_memory_order();
  backend_for(to.device())
      .copy_elements(to.dtype, to.storage.data(), Walk::in_index_order(to.layout.permuted(axes)), from.storage.data(),
                     Walk::in_index_order(from.layout.permuted(axes)), 0, to.layout.count());
}

Tensor dense_copy(const Tensor& tensor, Order order) {
  Tensor copy = allocate_tensor(tensor.device(), tensor.dtype, tensor.layout.shape, order);
  copy_elements(tensor, copy);
  return copy;
}

void download(const Tensor& tensor, int64_t first, std::span<std::byte> out) {
  if (out.empty()) return;
  const Backend& backend = backend_for(tensor.device());
  const int size = element_size(tensor.dtype);
  const int64_t count = std::ssize(out) / size;
  const Walk walk = Walk::in_index_order(tensor.layout);
  if (first < 0 || first + count > walk.count)
    fail("cannot read elements {} to {} of {}", first, first + count, walk.count);
  if (walk.is_contiguous()) {
    backend.copy_bytes(out.data(), tensor.storage.data() + walk.offset_at(first) * size, std::ssize(out));
    return;
  }
  const Storage packed = backend.allocate(std::ssize(out));
  const Walk packed_walk = Walk::in_index_order({{walk.count}, {1}, -first});
  backend.copy_elements(tensor.dtype, packed.data(), packed_walk, tensor.storage.data(), walk, first, count);
  backend.copy_bytes(out.data(), packed.data(), packed.bytes);
}

std::vector<double> download_values(const Tensor& tensor) {
  if (tensor.dtype != DType::f64) fail("expected f64 values, not {}", info(tensor.dtype).name);
  std::vector<double> values(tensor.layout.count());
  download(tensor, 0, std::as_writable_bytes(std::span(values)));
  return values;
}

std::vector<Element> read_elements(const Tensor& tensor, std::span<const int64_t> offsets) {
  const int64_t stored = tensor.storage.bytes / element_size(tensor.dtype);
  for (const int64_t offset : offsets) {
    if (offset < 0 || offset >= stored)
      fail("offset {} is outside a storage of {}", offset, counted(stored, "element"));
  }
  std::vector<uint64_t> bits(offsets.size());
  if (!offsets.empty()) backend_for(tensor.device()).gather(tensor, offsets, bits);
  std::vector<Element> elements;
  elements.reserve(bits.size());
  for (const uint64_t pattern : bits) elements.push_back({tensor.dtype, pattern});
  return elements;
}

Element read_element(const Tensor& tensor, const Index& index) {
  return read_elements(tensor, std::array{checked_offset(tensor.layout, index)}).front();
}

void write_element(const Tensor& tensor, const Index& index, Element element) {
  const int size = element_size(tensor.dtype);
  std::array<std::byte, 8> bytes{};
  cast(element, tensor.dtype).store(bytes.data());
  backend_for(tensor.device())
      .copy_bytes(tensor.storage.data() + checked_offset(tensor.layout, index) * size, bytes.data(), size);
}

std::vector<Shade> download_shades(const Tensor& cells, const ColorScale& scale) {
  std::vector<Shade> shades(cells.layout.count());
  if (!shades.empty()) backend_for(cells.device()).shade(cells, scale, shades);
  return shades;
}

}  // namespace tensorloupe
