#pragma once

#include <cstdint>
#include <string_view>

namespace tensorloupe {

// Later releases add types, so the numbers behind these names may change.
enum class DType : uint8_t {
  f64,
  f32,
  f16,
  bf16,
  f8_e4m3,  // The "fn" variant, without infinities.
  f8_e5m2,
  f8_e4m3fnuz,
  f8_e5m2fnuz,
  f8_e4m3ieee,
  f8_e4m3b11fnuz,
  f8_e3m4,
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

std::string_view dtype_name(DType dtype);
// Bytes per element in memory. The 4- and 6-bit types, packed in files, take a byte each there.
int element_size(DType dtype);

}  // namespace tensorloupe
