#include "core/compute/quantized.h"

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/block_elements.h"
#include "core/compute/cpu/ggml.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/streaming.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

std::byte* block_address(const Storage& storage, DType dtype, int64_t block) {
  return storage.data() + block * block_type(dtype).bytes;
}

Storage blocks_on_host(const Storage& storage, DType dtype, Reach blocks) {
  const Reach bytes = blocks.times(block_type(dtype).bytes);
  if (bytes.first < 0 || bytes.end > storage.bytes)
    fail("block {} is outside a storage of {}", blocks.first, counted(storage.bytes, "byte"));
  Storage host = cpu_backend().allocate(bytes.length());
  if (is_streamed(storage)) {
    read_streamed(storage, bytes.first, {host.data(), host.data() + host.bytes});
  } else {
    backend_for(storage.device).copy_bytes(host.data(), storage.data() + bytes.first, host.bytes);
  }
  return host;
}

// IQ1_M spreads it over the top four bits of its last four words.
float scale_of_grid_block(DType dtype, const BlockFields& block) {
  if (dtype != DType::iq1_m) return block.half(0);
  uint16_t bits = 0;
  for (int i = 0; i < 4; ++i) bits |= (block.word(48 + 2 * i) >> 12) << (4 * i);
  return half_value(bits);
}

enum class Rewrite : uint8_t { touched, changed };

void rewrite_blocks(const Storage& storage, DType dtype, std::span<const Layout> chain, const Write& write,
                    Rewrite which) {
  const BlockType& type = block_type(dtype);
  const Reach blocks = blocks_in_reach(dtype, chain.front());
  const int64_t count = blocks.length() * type.elements;
  if (count == 0) return;
  std::vector<Layout> local(chain.begin(), chain.end());
  local.front().offset -= blocks.first * type.elements;

  const Storage bytes = blocks_on_host(storage, dtype, blocks);
  const Storage values = decoded({bytes, dtype, Layout::dense({count})}).storage;
  write_through(values, DType::f32, local, write);
  const Storage touched = cpu_backend().allocate(count);
  zero(touched);
  write_through(touched, DType::u8, local, [](const Tensor& marks) { fill_with(marks, Element{DType::u8, 1}); });

  constexpr int64_t kBlocksAtATime = 256;
  cpu::parallel_for(blocks.length(), kBlocksAtATime, [&](int64_t first, int64_t end) {
    std::vector<float> before(type.elements);
    for (int64_t block = first; block < end; ++block) {
      const std::span marks(touched.data() + block * type.elements, type.elements);
      if (std::ranges::find(marks, std::byte{1}) == marks.end()) continue;
      const std::span after(reinterpret_cast<const float*>(values.data()) + block * type.elements, marks.size());
      if (which == Rewrite::changed) {
        cpu::dequantize(dtype, block_address(bytes, dtype, block), before);
        if (std::ranges::equal(std::as_bytes(after), std::as_bytes(std::span(before)))) continue;
      }
      cpu::quantize(dtype, after, block_address(bytes, dtype, block));
    }
  });
  backend_for(storage.device).copy_bytes(block_address(storage, dtype, blocks.first), bytes.data(), bytes.bytes);
}

}  // namespace

Tensor where_decodable(const Tensor& tensor) {
  if (!needs_lookup_grid(tensor.dtype) || tensor.device() == Device::cpu) return tensor;
  return {on_device(tensor.storage, Device::cpu), tensor.dtype, tensor.layout};
}

Tensor decoded(const Tensor& tensor) {
  if (is_streamed(tensor.storage)) return decoded(in_memory(tensor));
  const Tensor source = where_decodable(tensor);
  const Reach blocks = blocks_in_reach(tensor.dtype, tensor.layout);
  const Reach elements = blocks.times(block_type(tensor.dtype).elements);
  const Storage values = allocate_tensor(source.device(), DType::f32, {elements.length()}).storage;
  if (elements.length() > 0) {
    backend_for(source.device())
        .decode_blocks(tensor.dtype, block_address(source.storage, tensor.dtype, blocks.first), elements.length(),
                       reinterpret_cast<float*>(values.data()));
  }
  Layout layout = tensor.layout;
  layout.offset -= elements.first;
  return {on_device(values, tensor.device()), DType::f32, layout};
}

std::vector<Element> read_block_values(const Tensor& tensor, std::span<const int64_t> offsets) {
  const int size = block_type(tensor.dtype).elements;
  std::map<int64_t, std::vector<float>> blocks;
  std::vector<Element> elements;
  for (const int64_t offset : offsets) {
    if (offset < 0) fail("offset {} is outside the storage", offset);
    const int64_t block = offset / size;
    std::vector<float>& values = blocks[block];
    if (values.empty()) {
      values.resize(size);
      cpu::dequantize(tensor.dtype, blocks_on_host(tensor.storage, tensor.dtype, {block, block + 1}).data(), values);
    }
    elements.push_back({DType::f32, reinterpret_bits<uint32_t>(values[offset % size])});
  }
  return elements;
}

void write_quantized(const Storage& storage, DType dtype, std::span<const Layout> chain, const Write& write) {
  rewrite_blocks(storage, dtype, chain, write, Rewrite::touched);
}

void change_quantized(const Storage& storage, DType dtype, std::span<const Layout> chain, const Write& write) {
  rewrite_blocks(storage, dtype, chain, write, Rewrite::changed);
}

BlockFacts block_facts(const Tensor& tensor, int64_t offset) {
  const BlockType& type = block_type(tensor.dtype);
  const int64_t block = offset / type.elements;
  const auto place = static_cast<int>(offset % type.elements);
  const Storage host = blocks_on_host(tensor.storage, tensor.dtype, {block, block + 1});
  const auto* bytes = reinterpret_cast<const uint8_t*>(host.data());
  if (type.has_grid) {
    const float scale = scale_of_grid_block(tensor.dtype, {bytes});
    const double value = read_block_values(tensor, std::span(&offset, 1)).front().value();
    return {block, place, scale, 0, std::nullopt, scale == 0 ? 0 : value / scale};
  }
  const BlockElement element = block_element(tensor.dtype, bytes, place);
  // The formats define these by f4_e2m1's own values.
  const float doubling = tensor.dtype == DType::mxfp4 || tensor.dtype == DType::nvfp4 ? 2 : 1;
  return {block,         place,        element.scale * doubling,
          element.shift, element.code, static_cast<float>(element.level) / doubling};
}

}  // namespace tensorloupe
