#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/compute/memory.h"

// Reading and writing the values of tensors that have a block type.
namespace tensorloupe {

// Moves a tensor to the host if kernels cannot decode its type.
Tensor where_decodable(const Tensor& tensor);

// As f32, with the same strides, on the same device.
Tensor decoded(const Tensor& tensor);
std::vector<Element> read_block_values(const Tensor& tensor, std::span<const int64_t> offsets);

// As write_through, but `write` gets f32 on the host. Only the blocks that it touches are quantized again.
void write_quantized(const Storage& storage, DType dtype, std::span<const Layout> chain, const Write& write);

// Likewise, but `write` may read the values too, and a block whose values it leaves alone keeps its bytes.
void change_quantized(const Storage& storage, DType dtype, std::span<const Layout> chain, const Write& write);

// How one element comes about: value = scale × level + shift.
struct BlockFacts {
  int64_t block;
  int place;  // Within the block.
  float scale;
  float shift;
  std::optional<int> code;  // Empty where several elements share one, and the scale is then the whole block's.
  double level;
};
BlockFacts block_facts(const Tensor& tensor, int64_t offset);

}  // namespace tensorloupe
