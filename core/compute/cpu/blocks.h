#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "core/compute/codecs.h"
#include "core/compute/cpu/ggml.h"
#include "core/compute/cpu/simd.h"
#include "core/compute/walk.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe::cpu {

// Elements decoded at a time: few enough to stay in the first-level cache.
inline constexpr int64_t kBlock = 2048;

// Calls visit(step, offset, length) for each evenly strided run among steps `first` to `end` of the walk.
template <class Visitor>
void for_each_run(const Walk& walk, int64_t first, int64_t end, const Visitor& visit) {
  while (first < end) {
    const int64_t length = std::min(end - first, walk.sizes[0] - first % walk.sizes[0]);
    visit(first, walk.offset_at(first), length);
    first += length;
  }
}

// Hands out any stretch of a walk as adjacent, decoded values.
template <class Codec>
class BlockReader {
 public:
  using Stored = Codec::Stored;
  using Value = Codec::Value;

  BlockReader(Codec codec, const Tensor& tensor)
      : codec_(codec), data_(reinterpret_cast<const Stored*>(tensor.storage.data())) {}

  // At most kBlock values, valid until the next call.
  std::span<const Value> read(const Walk& walk, int64_t first, int64_t end, int64_t extra_offset = 0) {
    const auto count = static_cast<size_t>(end - first);
    if constexpr (std::is_same_v<Stored, Value>) {
      if (walk.is_contiguous()) return {data_ + (extra_offset + walk.offset + first), count};
    }
    for_each_run(walk, first, end, [&](int64_t step, int64_t offset, int64_t length) {
      decode_run(extra_offset + offset, walk.strides[0], length, buffer_.data() + (step - first));
    });
    return {buffer_.data(), count};
  }

  // Calls visit(step, values) for each block from `first` to `end`.
  template <class Visitor>
  void for_each_block(const Walk& walk, int64_t first, int64_t end, const Visitor& visit) {
    for (; first < end; first += kBlock) visit(first, read(walk, first, std::min(end, first + kBlock)));
  }

 private:
  void decode_run(int64_t offset, int64_t stride, int64_t length, Value* to) const {
    if constexpr (std::is_same_v<Codec, BlockCodec>) {
      dequantize_run(codec_.dtype, reinterpret_cast<const std::byte*>(data_), offset, stride, {to, to + length});
    } else {
      const Stored* from = data_ + offset;
      int64_t done = 0;
      if constexpr (std::is_same_v<Codec, HalfCodec>) done = stride == 1 ? simd::widen_f16(from, length, to) : 0;
      if constexpr (std::is_same_v<Codec, BrainFloatCodec>) done = stride == 1 ? simd::widen_bf16(from, length, to) : 0;
      for (int64_t i = done; i < length; ++i) to[i] = codec_(from[i * stride]);
    }
  }

  Codec codec_;
  const Stored* data_;
  alignas(64) std::array<Value, kBlock> buffer_;
};

}  // namespace tensorloupe::cpu
