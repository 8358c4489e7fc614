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
  i4,
  i2,
  u64,
  u32,
  u16,
  u8,
  u4,
  u2,
  boolean,
  c64,
  c128,
  // ggml's block types, which only files hold. load_tensors gives their values as f32.
  q4_0,
  q4_1,
  q5_0,
  q5_1,
  q8_0,
  q8_1,
  q2_k,
  q3_k,
  q4_k,
  q5_k,
  q6_k,
  q8_k,
  iq1_s,
  iq1_m,
  iq2_xxs,
  iq2_xs,
  iq2_s,
  iq3_xxs,
  iq3_s,
  iq4_nl,
  iq4_xs,
  tq1_0,
  tq2_0,
  q1_0,
  q2_0,
  mxfp4,
  nvfp4
};

std::string_view dtype_name(DType dtype);
// Bytes per element in memory. Types of under 8 bits, packed in files, take a byte each there. Fails for a block type.
int element_size(DType dtype);

}  // namespace tensorloupe
