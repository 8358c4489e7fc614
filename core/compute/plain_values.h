#pragma once

#include "core/compute/codecs.h"
#include "core/compute/streaming.h"

namespace tensorloupe {

// Elements in one of the few types that the kernels of formulas read as they lie.
struct PlainValues {
  static bool reads(DType dtype, DType as);

  PlainValues() = default;
  // Offsets count from its first element.
  explicit PlainValues(const Tensor& tensor);

  // An i64 gives its bits.
  template <class Lane>
  TL_PORTABLE Lane at(int64_t offset) const {
    if (dtype == DType::f32) return as<float>()[offset];
    if (dtype == DType::bf16) return BrainFloatCodec()(as<uint16_t>()[offset]);
    if (dtype == DType::f16) return HalfCodec()(as<uint16_t>()[offset]);
    if (dtype == DType::f64 || dtype == DType::i64) return static_cast<Lane>(as<double>()[offset]);
    return table[as<uint8_t>()[offset]];
  }

  template <class Stored>
  TL_PORTABLE const Stored* as() const {
    return reinterpret_cast<const Stored*>(data);
  }

  const std::byte* data = nullptr;
  const float* table = nullptr;  // For a type of one byte.
  DType dtype = DType::f32;
};

// One box of a tensor, in the device's memory. A block type is decoded.
Tensor box_on(Device device, const Tensor& tensor, const Slab& box);
// A row-major copy.
Tensor copy_as(DType dtype, const Tensor& tensor);
// With size 1 along the axes on which it only repeats, and back.
Layout without_repeats(Layout layout);
Layout repeated_to(const Shape& shape, Layout layout);

}  // namespace tensorloupe
