#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "core/base/portable.h"
#include "core/compute/block_elements.h"
#include "core/compute/words.h"
#include "core/tensor/block_types.h"
#include "core/tensor/element.h"
#include "core/tensor/encoding.h"

// A codec turns what is Stored into the smallest Value type that holds it exactly. These are the fast forms of
// decode().
namespace tensorloupe {

template <class StoredType, class ValueType>
struct PlainCodec {
  using Stored = StoredType;
  using Value = ValueType;
  TL_PORTABLE Value operator()(Stored stored) const { return stored; }
};

struct HalfCodec {
  using Stored = uint16_t;
  using Value = float;
  TL_PORTABLE float operator()(uint16_t bits) const { return half_value(bits); }
};

struct BrainFloatCodec {
  using Stored = uint16_t;
  using Value = float;
  TL_PORTABLE float operator()(uint16_t bits) const { return float_from_bits(uint32_t{bits} << 16); }
};

// Every one-byte type.
struct TableCodec {
  using Stored = uint8_t;
  using Value = float;
  TL_PORTABLE float operator()(uint8_t code) const { return table[code]; }
  const float* table;
};

struct MagnitudeCodec {
  using Stored = uint64_t;
  using Value = double;
  TL_PORTABLE double operator()(uint64_t bits) const { return complex_magnitude(bits); }
};

struct WideMagnitudeCodec {
  struct alignas(16) Stored {
    double real;
    double imaginary;
  };
  using Value = double;
  TL_PORTABLE double operator()(Stored stored) const { return complex_magnitude(stored.real, stored.imaginary); }
};

// Every block type. It needs a whole block for one value, so it has no operator().
struct BlockCodec {
  using Stored = uint8_t;
  using Value = float;

  explicit BlockCodec(DType type)
      : dtype(type), shift(std::countr_zero<unsigned>(block_type(type).elements)), bytes(block_type(type).bytes) {}

  DType dtype;
  int shift;
  int bytes;
};

// The value of the element at `offset` of a storage.
template <class Codec>
TL_PORTABLE typename Codec::Value value_at(const Codec& codec, const typename Codec::Stored* data, int64_t offset) {
  if constexpr (std::is_same_v<Codec, BlockCodec>) {
    const auto place = static_cast<unsigned>(offset) & ((1U << codec.shift) - 1);
    return block_element(codec.dtype, data + (offset >> codec.shift) * codec.bytes, place).value();
  } else {
    return codec(data[offset]);
  }
}

using ByteTable = std::array<float, 256>;
// One per DType, in its order.
std::span<const ByteTable> byte_tables();

// `tables` is byte_tables() in the memory of the device that will run the codec.
template <class Visitor>
decltype(auto) visit_codec(DType dtype, const ByteTable* tables, Visitor&& visitor) {
  if (is_block_type(dtype)) return visitor(BlockCodec(dtype));
  switch (dtype) {
    case DType::f64:
      return visitor(PlainCodec<double, double>{});
    case DType::f32:
      return visitor(PlainCodec<float, float>{});
    case DType::f16:
      return visitor(HalfCodec{});
    case DType::bf16:
      return visitor(BrainFloatCodec{});
    case DType::i64:
      return visitor(PlainCodec<int64_t, int64_t>{});
    case DType::i32:
      return visitor(PlainCodec<int32_t, int64_t>{});
    case DType::i16:
      return visitor(PlainCodec<int16_t, float>{});
    case DType::u64:
      return visitor(PlainCodec<uint64_t, uint64_t>{});
    case DType::u32:
      return visitor(PlainCodec<uint32_t, uint64_t>{});
    case DType::u16:
      return visitor(PlainCodec<uint16_t, float>{});
    case DType::c64:
      return visitor(MagnitudeCodec{});
    case DType::c128:
      return visitor(WideMagnitudeCodec{});
    default:
      return visitor(TableCodec{reinterpret_cast<const float*>(tables + static_cast<int>(dtype))});
  }
}

template <class Value>
TL_PORTABLE bool is_finite(Value value) {
  if constexpr (std::is_integral_v<Value>) {
    return true;
  } else {
    return fabs(value) <= std::numeric_limits<Value>::max();
  }
}

template <class Value>
TL_PORTABLE bool is_nan(Value value) {
  if constexpr (std::is_integral_v<Value>) {
    return false;
  } else {
    return std::isnan(value);
  }
}

template <class Value>
Value value_of(Element element) {
  if constexpr (std::is_integral_v<Value>) {
    return static_cast<Value>(cast(element, std::is_signed_v<Value> ? DType::i64 : DType::u64).bits);
  } else {
    return static_cast<Value>(element.value());
  }
}

// The inverse of value_of. A complex magnitude becomes an f64, and -0 becomes 0.
template <class Value>
Element element_of(Value value, DType dtype) {
  if constexpr (std::is_integral_v<Value>) {
    return {dtype, static_cast<uint64_t>(value) & low_mask(info(dtype).encoding.bits)};
  } else {
    return Element::nearest(is_complex(dtype) ? DType::f64 : dtype, value + 0.0);
  }
}

}  // namespace tensorloupe
