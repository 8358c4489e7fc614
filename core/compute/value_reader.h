#pragma once

#include "core/compute/codecs.h"
#include "core/compute/walk.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

// Reads a tensor of any type as f64. The type is chosen at run time, so work on two tensors needs one kernel rather
// than one for each pair of types. The types with a lookup grid must be decoded first.
struct ValueReader {
  // In row-major order.
  explicit ValueReader(const Tensor& tensor);

  TL_PORTABLE double at_offset(int64_t offset) const {
    switch (dtype) {
      case DType::f64:
        return read(PlainCodec<double, double>{}, offset);
      case DType::f32:
        return read(PlainCodec<float, float>{}, offset);
      case DType::f16:
        return read(HalfCodec{}, offset);
      case DType::bf16:
        return read(BrainFloatCodec{}, offset);
      case DType::i64:
        return read(PlainCodec<int64_t, int64_t>{}, offset);
      case DType::i32:
        return read(PlainCodec<int32_t, int32_t>{}, offset);
      case DType::i16:
        return read(PlainCodec<int16_t, int16_t>{}, offset);
      case DType::u64:
        return read(PlainCodec<uint64_t, uint64_t>{}, offset);
      case DType::u32:
        return read(PlainCodec<uint32_t, uint32_t>{}, offset);
      case DType::u16:
        return read(PlainCodec<uint16_t, uint16_t>{}, offset);
      case DType::c64:
        return read(MagnitudeCodec{}, offset);
      case DType::c128:
        return read(WideMagnitudeCodec{}, offset);
      default:
        return dtype == blocks.dtype ? read(blocks, offset) : read(table, offset);
    }
  }
  TL_PORTABLE double operator[](int64_t position) const { return at_offset(walk.offset_at(position)); }

  std::byte* data;
  DType dtype;
  BlockCodec blocks;
  TableCodec table;
  Walk walk;

 private:
  template <class Codec>
  TL_PORTABLE double read(const Codec& codec, int64_t offset) const {
    return static_cast<double>(value_at(codec, reinterpret_cast<const typename Codec::Stored*>(data), offset));
  }
};

// NaN counts as equal to NaN.
TL_PORTABLE bool same_value(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

}  // namespace tensorloupe
