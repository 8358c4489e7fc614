#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tensorloupe {

enum class DType : uint8_t {
  f64,
  f32,
  f16,
  bf16,
  f8_e4m3,
  f8_e5m2,
  f8_e4m3fnuz,
  f8_e5m2fnuz,
  f8_e8m0,
  f6_e2m3,
  f6_e3m2,
  f4_e2m1,
  i64,
  i32,
  i16,
  i8,
  u64,
  u32,
  u16,
  u8,
  boolean,
  c64
};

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
  std::string_view safetensors_name;
  std::string_view numpy_name;  // Empty if NumPy has no such type.
  Encoding encoding;
};

std::span<const DTypeInfo> all_dtypes();
const DTypeInfo& info(DType dtype);
DType parse_dtype(std::string_view name);

// Bytes per element in memory. The 4- and 6-bit types, packed in files, take a byte each there.
int element_size(DType dtype);
// Bytes that `count` elements take in a file.
int64_t packed_bytes(DType dtype, int64_t count);

}  // namespace tensorloupe
