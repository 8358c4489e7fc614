#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tensorloupe/dtype.h"

namespace tensorloupe {

enum class Kind : uint8_t { floating, signed_integer, unsigned_integer, boolean, complex };

// Which codes of a float format are not numbers.
enum class Specials : uint8_t {
  ieee,               // The top exponent is infinity or NaN.
  nan_all_ones,       // No infinity.
  nan_negative_zero,  // No infinity and no -0.
  exponent_only,      // No sign, mantissa or zero; all ones is NaN.
  none,
};

// All that is needed to read and write one element. Kernels take it by value.
struct Encoding {
  bool operator==(const Encoding&) const = default;

  Kind kind;
  int bits;
  int exponent_bits = 0;
  int mantissa_bits = 0;
  int bias = 0;
  Specials specials = Specials::none;
};

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  std::string_view long_name;         // As ml_dtypes and TVM call it.
  std::string_view safetensors_name;  // Empty if safetensors has no such type.
  std::string_view numpy_name;        // Likewise.
  uint8_t dlpack_code;
  Encoding encoding;
};

// Every type whose elements stand alone. The block types are in block_types.h.
std::span<const DTypeInfo> all_dtypes();
// A block type has the encoding of its values, f32.
const DTypeInfo& info(DType dtype);
DType parse_dtype(std::string_view name);
std::optional<DType> dtype_with_code(int dlpack_code, int bits);

inline bool is_block_type(DType dtype) { return dtype > DType::c128; }
inline bool is_complex(DType dtype) { return dtype == DType::c64 || dtype == DType::c128; }
// The type of one element by itself.
inline DType value_type(DType dtype) { return is_block_type(dtype) ? DType::f32 : dtype; }
// Of a complex type's real and imaginary parts. Any other type is its own.
inline DType part_type(DType dtype) {
  return dtype == DType::c64 ? DType::f32 : dtype == DType::c128 ? DType::f64 : dtype;
}
std::string all_dtype_names();

// Bytes that `count` elements take in a file.
int64_t packed_bytes(DType dtype, int64_t count);
// And in memory.
int64_t memory_bytes(DType dtype, int64_t count);

// The least that has an address in memory: one block, or one element.
struct Unit {
  int64_t elements;
  int64_t bytes;
};
Unit unit_of(DType dtype);
// In the whole units among so many bytes of memory.
int64_t elements_in(DType dtype, int64_t bytes);

}  // namespace tensorloupe
