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

template <class Codec>
void decode_run(const Codec& codec, const typename Codec::Stored* data, int64_t offset, int64_t stride, int64_t length,
                typename Codec::Value* to) {
  if constexpr (std::is_same_v<Codec, BlockCodec>) {
    dequantize_run(codec.dtype, reinterpret_cast<const std::byte*>(data), offset, stride, {to, to + length});
  } else {
    const auto* from = data + offset;
    int64_t done = 0;
    if constexpr (std::is_same_v<Codec, HalfCodec>) done = stride == 1 ? simd::widen_f16(from, length, to) : 0;
    if constexpr (std::is_same_v<Codec, BrainFloatCodec>) done = stride == 1 ? simd::widen_bf16(from, length, to) : 0;
    for (int64_t i = done; i < length; ++i) to[i] = codec(from[i * stride]);
  }
}

// A stretch of a walk as adjacent, decoded values: where they lie, or else in `buffer`.
template <class Codec>
const Codec::Value* read_values(const Codec& codec, const Tensor& tensor, const Walk& walk, int64_t first, int64_t end,
                                int64_t extra_offset, typename Codec::Value* buffer) {
  const auto* data = reinterpret_cast<const Codec::Stored*>(tensor.storage.data());
  if constexpr (std::is_same_v<typename Codec::Stored, typename Codec::Value>) {
    if (walk.is_contiguous()) return data + (extra_offset + walk.offset + first);
  }
  for_each_run(walk, first, end, [&](int64_t step, int64_t offset, int64_t length) {
    decode_run(codec, data, extra_offset + offset, walk.strides[0], length, buffer + (step - first));
  });
  return buffer;
}

// Does that with a buffer of its own.
template <class Codec>
class BlockReader {
 public:
  using Value = Codec::Value;

  BlockReader(Codec codec, const Tensor& tensor) : codec_(codec), tensor_(tensor) {}

  // At most kBlock values, valid until the next call.
  std::span<const Value> read(const Walk& walk, int64_t first, int64_t end, int64_t extra_offset = 0) {
    return {read_values(codec_, tensor_, walk, first, end, extra_offset, buffer_.data()),
            static_cast<size_t>(end - first)};
  }

  // Calls visit(step, values) for each block from `first` to `end`.
  template <class Visitor>
  void for_each_block(const Walk& walk, int64_t first, int64_t end, const Visitor& visit) {
    for (; first < end; first += kBlock) visit(first, read(walk, first, std::min(end, first + kBlock)));
  }

 private:
  Codec codec_;
  const Tensor& tensor_;
  alignas(64) std::array<Value, kBlock> buffer_;
};

}  // namespace tensorloupe::cpu
