#include "core/compute/memory.h"

#include <array>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/complex.h"
#include "core/compute/quantized.h"
#include "core/compute/streaming.h"
#include "core/compute/walk.h"
#include "core/tensor/block_types.h"
#include "core/tensor/casting.h"

namespace tensorloupe {
namespace {

int64_t checked_offset(const Layout& layout, const Index& index) {
  check_index(index, layout.shape);
  return layout.offset_of(index);
}

bool is_arranged_as(const Layout& layout, const Layout& dense) {
  return layout.permuted(dense.axes_in_memory_order()).is_dense(Order::row_major);
}

std::byte* first_element(const Tensor& tensor) {
  return tensor.storage.data() + tensor.layout.offset * element_size(tensor.dtype);
}

// The same elements, in `layout` on the same device. Copies only if it must.
Tensor arranged_as(const Tensor& tensor, const Layout& layout) {
  if (is_arranged_as(tensor.layout, layout)) return tensor;
  Tensor copy = allocate_tensor(tensor.device(), tensor.dtype, layout.shape).with_layout(layout);
  copy_elements(tensor, copy);
  return copy;
}

// Calls write(target) with a target in `layout`, which is `to` itself or is then copied to it.
template <class Write>
void write_arranged(const Tensor& to, const Layout& layout, Write write) {
  if (is_arranged_as(to.layout, layout)) {
    write(to);
    return;
  }
  const Tensor staged = allocate_tensor(to.device(), to.dtype, layout.shape).with_layout(layout);
  write(staged);
  copy_elements(staged, to);
}

void copy_across_devices(const Tensor& from, const Tensor& to) {
  // The GPU does the rearranging.
  const Layout dense = dense_like(from.device() == Device::cpu ? from.layout : to.layout);
  const Tensor source = arranged_as(from, dense);
  write_arranged(to, dense, [&](const Tensor& target) {
    cuda_backend().copy_bytes(first_element(target), first_element(source), dense.count() * element_size(to.dtype));
  });
}

int64_t cast_in_slabs(const Tensor& from, const Tensor& to) {
  int64_t misfits = 0;
  for_each_slab(
      from,
      [&](const Slab& slab, const Tensor& loaded) {
        return cast_elements(on_device(loaded, to.device()), to.with_layout(slab.within(to.layout)));
      },
      [&](const Slab&, int64_t part) { misfits += part; });
  return misfits;
}

// Quantizing takes several times the memory of its values. No block may lie in two slabs, or it would be rounded twice.
void quantize_in_slabs(const Tensor& from, const Tensor& to) {
  const std::vector<Slab> slabs = holds_whole_blocks(to.dtype, to.layout) ? slabs_of(to.layout, int64_t{1} << 24, 0)
                                                                          : std::vector{Slab::all_of(to.layout.shape)};
  for (const Slab& slab : slabs) {
    const ProgressScope scope(&slab - slabs.data(), 1, std::ssize(slabs));
    const Tensor part = slab_in_memory(from, slab, from.device());
    write_quantized(to.storage, to.dtype, std::array{slab.within(to.layout)}, [&](const Tensor& values) {
      copy_tensor(is_block_type(part.dtype) ? decoded(part) : part, values);
    });
  }
}

// Neighbours come in one read.
std::vector<Element> read_streamed_elements(const Tensor& tensor, std::span<const int64_t> offsets) {
  constexpr int64_t kPage = 4096;
  const int size = element_size(tensor.dtype);
  std::vector<std::byte> page;
  int64_t start = -1;
  std::vector<Element> elements;
  elements.reserve(offsets.size());
  for (const int64_t offset : offsets) {
    if (const int64_t wanted = offset * size / kPage * kPage; std::exchange(start, wanted) != wanted) {
      page.resize(std::min(kPage, tensor.storage.bytes - start));
      read_streamed(tensor.storage, start, page);
    }
    elements.push_back(Element::load(tensor.dtype, &page[offset * size - start]));
  }
  return elements;
}

// The back ends gather 64 bits at most.
std::vector<Element> read_in_halves(const Tensor& tensor, std::span<const int64_t> offsets) {
  std::vector<int64_t> halves;
  for (const int64_t offset : offsets) halves.insert(halves.end(), {2 * offset, 2 * offset + 1});
  const std::vector<Element> parts = read_elements(real_parts(tensor), halves);
  std::vector<Element> elements;
  for (size_t i = 0; i < parts.size(); i += 2) elements.push_back(Element::complex(parts[i], parts[i + 1]));
  return elements;
}

}  // namespace

void check_tensor(const Tensor& tensor) {
  const int size = element_size(tensor.dtype);
  const Reach bytes = reach_of(tensor.layout).times(size);
  if (bytes.length() == 0) return;
  if (tensor.storage.data() == nullptr) fail("a tensor of shape {} has no memory", shape_text(tensor.layout.shape));
  if (bytes.first < 0 || bytes.end > tensor.storage.bytes)
    fail("the layout reaches from byte {} to {} of a storage of {}", bytes.first, bytes.end, tensor.storage.bytes);
  if (reinterpret_cast<uintptr_t>(tensor.storage.data()) % size != 0)
    fail("the memory is not aligned to {} bytes, as {} needs", size, info(tensor.dtype).name);
}

bool share_memory(const Tensor& a, const Tensor& b) {
  const auto addresses = [](const Tensor& tensor) {
    const Reach bytes = reach_of(tensor.layout).times(element_size(tensor.dtype));
    const auto start = reinterpret_cast<intptr_t>(tensor.storage.data());
    return Reach{start + bytes.first, start + bytes.end};
  };
  return addresses(a).meets(addresses(b));
}

void check_writable(const Tensor& tensor) {
  if (tensor.storage.read_only) fail("the tensor is read-only");
  check_no_self_overlap(tensor.layout);
}

Tensor allocate_tensor(Device device, DType dtype, const Shape& shape, Order order) {
  return {backend_for(device).allocate(memory_bytes(dtype, element_count(shape))), dtype, Layout::dense(shape, order)};
}

Storage part_of(const Storage& storage, Reach bytes) {
  Storage part = storage;
  part.memory = {storage.memory, storage.data() + bytes.first};
  part.bytes = bytes.length();
  return part;
}

Storage copy_storage(const Storage& storage, Device device) {
  if (is_streamed(storage)) return load_bytes(storage, {0, storage.bytes}, device);
  Storage copy = backend_for(device).allocate(storage.bytes);
  backend_for(device == Device::cpu ? storage.device : device).copy_bytes(copy.data(), storage.data(), storage.bytes);
  return copy;
}

Storage on_device(const Storage& storage, Device device) {
  return storage.device == device && !is_streamed(storage) ? storage : copy_storage(storage, device);
}

Tensor on_device(const Tensor& tensor, Device device) {
  if (is_streamed(tensor.storage)) return load_reach(tensor, reach_of(tensor.layout), device);
  if (tensor.device() == device) return tensor;
  const Reach bytes = bytes_in_reach(tensor.dtype, tensor.layout);
  Tensor moved{copy_storage(part_of(tensor.storage, bytes), device), tensor.dtype, tensor.layout};
  moved.layout.offset -= elements_in(tensor.dtype, bytes.first);
  return moved;
}

void copy_elements(const Tensor& from, const Tensor& to) {
  if (from.dtype != to.dtype || from.layout.shape != to.layout.shape || from.device() != to.device()) {
    fail("cannot copy {} {} to {} {}: type, shape and device must agree", info(from.dtype).name,
         shape_text(from.layout.shape), info(to.dtype).name, shape_text(to.layout.shape));
  }
  if (to.layout.count() == 0) return;
  if (is_streamed(from.storage)) {
    cast_in_slabs(from, to);
    return;
  }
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

int64_t cast_elements(const Tensor& from, const Tensor& to) {
  check_castable(from.dtype, to.dtype);
  if (is_block_type(to.dtype)) {
    quantize_in_slabs(from, to);
    return 0;
  }
  if (is_streamed(from.storage)) return cast_in_slabs(from, to);
  if (is_block_type(from.dtype)) return cast_elements(decoded(from), to);
  if (from.dtype != to.dtype && is_complex(from.dtype)) {
    return cast_elements(real_parts(from), real_parts(to)) + cast_elements(imaginary_parts(from), imaginary_parts(to));
  }
  if (from.dtype != to.dtype && to.dtype == DType::c128) {
    fill_with(imaginary_parts(to), Element{DType::f64, 0});
    return cast_elements(from, real_parts(to));
  }
  if (from.dtype == to.dtype) {
    copy_elements(from, to);
    return 0;
  }
  if (to.layout.count() == 0) return 0;
  const Layout dense = dense_like(to.layout);
  const Tensor source = arranged_as(from, dense);
  int64_t misfits = 0;
  write_arranged(to, dense, [&](const Tensor& target) {
    misfits = backend_for(to.device())
                  .cast_elements({info(from.dtype).encoding, info(to.dtype).encoding,
                                  reinterpret_cast<const uint8_t*>(first_element(source)),
                                  reinterpret_cast<uint8_t*>(first_element(target))},
                                 dense.count());
  });
  return misfits;
}

int64_t count_misfits(const Tensor& tensor, DType dtype) {
  const auto count = [dtype](const Slab& slab, const Tensor& part) {
    return cast_elements(part, allocate_tensor(part.device(), dtype, slab.shape).with_layout(dense_like(part.layout)));
  };
  if (!is_streamed(tensor.storage)) return count(Slab::all_of(tensor.layout.shape), tensor);
  int64_t misfits = 0;
  for_each_slab(tensor, count, [&](const Slab&, int64_t part) { misfits += part; });
  return misfits;
}

void copy_tensor(const Tensor& from, const Tensor& to) {
  if (is_streamed(from.storage)) return copy_tensor(in_memory(from), to);
  check_tensor(from);
  check_tensor(to);
  check_writable(to);
  check_castable(from.dtype, to.dtype);
  if (from.layout.shape != to.layout.shape)
    fail("cannot copy shape {} to {}", shape_text(from.layout.shape), shape_text(to.layout.shape));
  if (to.layout.count() == 0) return;
  wait_for_stream(from.storage);
  wait_for_stream(to.storage);
  if (from.device() != to.device() && from.dtype == to.dtype) {
    copy_across_devices(from, to);
  } else if (from.device() != to.device()) {
    const Tensor moved = allocate_tensor(to.device(), from.dtype, from.layout.shape).with_layout(dense_like(to.layout));
    copy_across_devices(from, moved);
    cast_elements(moved, to);
  } else {
    cast_elements(share_memory(from, to) ? dense_copy(from, from.layout.nearest_order()) : from, to);
  }
}

void fill_with(const Tensor& tensor, std::span<const std::byte> value) {
  check_writable(tensor);
  if (tensor.layout.count() == 0) return;
  wait_for_stream(tensor.storage);
  const Backend& backend = backend_for(tensor.device());
  const Storage one = backend.allocate(std::ssize(value));
  backend.copy_bytes(one.data(), value.data(), one.bytes);
  Layout repeated{tensor.layout.shape, std::vector<int64_t>(tensor.layout.rank()), 0};
  if (one.bytes > element_size(tensor.dtype)) repeated.strides.back() = 1;
  copy_elements({one, tensor.dtype, repeated}, tensor);
}

void fill_with(const Tensor& tensor, Element value) {
  std::array<std::byte, 16> bytes{};
  cast(value, tensor.dtype).store(bytes.data());
  fill_with(tensor, std::span(bytes).first(element_size(tensor.dtype)));
}

void zero(const Storage& storage) {
  wait_for_stream(storage);
  if (storage.bytes > 0)
    backend_for(storage.device).set_bytes({storage.data(), storage.bytes, 1, storage.bytes}, 0, std::nullopt);
}

void copy_common_corner(const Tensor& from, const Tensor& to) {
  copy_tensor(from.with_layout(common_corner(from.layout, to.layout.shape)),
              to.with_layout(common_corner(to.layout, from.layout.shape)));
}

void write_through(const Storage& storage, DType dtype, std::span<const Layout> chain, const Write& write) {
  const Tensor tensor{storage, dtype, chain.front()};
  if (chain.size() == 1) {
    write(tensor);
    return;
  }
  const Tensor copy = dense_copy(tensor);
  write_through(copy.storage, dtype, chain.subspan(1), write);
  copy_elements(copy, tensor);
}

void download(const Tensor& tensor, int64_t first, std::span<std::byte> out) {
  if (out.empty()) return;
  const Backend& backend = backend_for(tensor.device());
  const int size = element_size(tensor.dtype);
  const int64_t count = std::ssize(out) / size;
  const Walk walk = Walk::in_index_order(tensor.layout);
  if (first < 0 || first + count > walk.count)
    fail("cannot read elements {} to {} of {}", first, first + count, walk.count);
  if (is_streamed(tensor.storage)) {
    if (walk.is_contiguous()) return read_streamed(tensor.storage, walk.offset_at(first) * size, out);
    const int64_t row = walk.count / tensor.layout.shape.front();
    const Layout rows = sliced(tensor.layout, 0, first / row, (first + count - 1) / row - first / row + 1);
    return download(dense_copy(tensor.with_layout(rows)), first % row, out);
  }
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
  if (is_block_type(tensor.dtype)) return read_block_values(tensor, offsets);
  const int64_t stored = tensor.storage.bytes / element_size(tensor.dtype);
  for (const int64_t offset : offsets) {
    if (offset < 0 || offset >= stored)
      fail("offset {} is outside a storage of {}", offset, counted(stored, "element"));
  }
  if (is_streamed(tensor.storage)) return read_streamed_elements(tensor, offsets);
  if (tensor.dtype == DType::c128) return read_in_halves(tensor, offsets);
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
  fill_with(tensor.with_layout({{}, {}, checked_offset(tensor.layout, index)}), element);
}

std::vector<Shade> download_shades(const Tensor& cells, const ColorScale& scale) {
  std::vector<Shade> shades(cells.layout.count());
  if (!shades.empty()) backend_for(cells.device()).shade(cells, scale, shades);
  return shades;
}

}  // namespace tensorloupe
