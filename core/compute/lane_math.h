#pragma once

#include "core/compute/block_elements.h"

// Functions of one f32, without branches or calls, so that loops over them become vector code. A GPU has its own.
namespace tensorloupe {

// ln 2 in two parts. The first is so short that its multiples are exact.
inline constexpr float kLn2Head = 0.693359375F;
inline constexpr float kLn2Tail = -2.12194440e-4F;

TL_PORTABLE float lane_exp(float x) {
#ifdef __CUDA_ARCH__
  return expf(x);
#else
  constexpr float kRounder = 0x1.8p23F;
  const float within = x < -104 ? -104 : x > 89 ? 89 : x;
  const float shifted = within * 1.44269504F + kRounder;
  const float whole = shifted - kRounder;
  const float r = (within - whole * kLn2Head) - whole * kLn2Tail;
  const float tail =
      1.0F / 2 + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)))));
  // In two factors, which reach the subnormals and infinity.
  const uint32_t biased = reinterpret_bits<uint32_t>(shifted) - reinterpret_bits<uint32_t>(kRounder) + 254;
  return (1 + (r + r * r * tail)) * reinterpret_bits<float>(biased / 2 << 23) *
         reinterpret_bits<float>((biased - biased / 2) << 23);
#endif
}

TL_PORTABLE float lane_log(float x) {
#ifdef __CUDA_ARCH__
  return logf(x);
#else
  constexpr uint32_t kRootOfHalf = 0x3F3504F3;
  constexpr float kEndless = std::numeric_limits<float>::infinity();
  const bool is_tiny = x < 0x1p-126F;
  const auto bits = reinterpret_bits<uint32_t>(is_tiny ? x * 0x1p23F : x);
  const int32_t exponent = static_cast<int32_t>(bits - kRootOfHalf) >> 23;
  const float f = reinterpret_bits<float>(bits - (static_cast<uint32_t>(exponent) << 23)) - 1;
  const float s = f / (2 + f);
  const float z = s * s;
  // 2 atanh(s), where 2s = f − sf.
  const float near_one = f - s * (f - z * (2.0F / 3 + z * (2.0F / 5 + z * (2.0F / 7 + z * (2.0F / 9)))));
  const auto twos = static_cast<float>(exponent - (is_tiny ? 23 : 0));
  const float result = twos * kLn2Head + (near_one + twos * kLn2Tail);
  const float otherwise = x == 0 ? -kEndless : x > 0 ? x : std::numeric_limits<float>::quiet_NaN();
  return x > 0 && x < kEndless ? result : otherwise;
#endif
}

TL_PORTABLE uint16_t nearest_bf16_bits(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  uint16_t rounded = 0;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(value));
  return rounded;
#else
  const auto bits = reinterpret_bits<uint32_t>(value);
  return (bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FC0 : (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
#endif
}

TL_PORTABLE uint16_t nearest_f16_bits(float value) {
#ifdef __CUDA_ARCH__
  return __half_as_ushort(__float2half_rn(value));
#else
  const auto size = reinterpret_bits<uint32_t>(fabsf(value));
  const uint32_t subnormal = reinterpret_bits<uint32_t>(fabsf(value) + 0.5F) - reinterpret_bits<uint32_t>(0.5F);
  const uint32_t normal = (size - (112U << 23) + 0xFFF + ((size >> 13) & 1)) >> 13;
  const uint32_t code = size > 0x7F800000    ? 0x7E00
                        : size >= 0x47800000 ? 0x7C00
                        : size < 0x38800000  ? subnormal
                                             : normal;
  return code | ((reinterpret_bits<uint32_t>(value) >> 16) & 0x8000);
#endif
}

}  // namespace tensorloupe
