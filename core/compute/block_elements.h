#pragma once

#include <cstdint>

#include "core/tensor/encoding.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

// One element of a quantized block at a time, on the host and the GPU. Products run left to right in f32, as in ggml,
// so the values have the same bits as its own.
namespace tensorloupe {

TL_PORTABLE float half_value(uint16_t bits) {
#ifdef __CUDA_ARCH__
  return __half2float(__ushort_as_half(bits));
#else
  const uint32_t moved = (bits & 0x7FFFU) << 13;
  const float magnitude = moved >= 0x0F800000 ? float_from_bits(moved | 0x7F800000) : float_from_bits(moved) * 0x1p112F;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
#endif
}

struct BlockElement {
  TL_PORTABLE float value() const { return scale * static_cast<float>(level) + shift; }

  float scale;
  int code;             // As stored.
  int level;            // What the code stands for.
  float shift = -0.0F;  // Adding this changes no value, not even a zero's sign.
};

// The ways that blocks pack their fields. `at` is a byte of the block, and `i` an element.
struct BlockFields {
  TL_PORTABLE int bits(unsigned at, unsigned first, unsigned count) const {
    return (bytes[at] >> first) & ((1 << count) - 1);
  }
  TL_PORTABLE int signed_byte(unsigned at) const { return static_cast<int8_t>(bytes[at]); }
  // Blocks that have halves are an even number of bytes, so these are aligned.
  TL_PORTABLE uint16_t word(unsigned at) const { return *reinterpret_cast<const uint16_t*>(bytes + at); }
  TL_PORTABLE float half(unsigned at) const { return half_value(word(at)); }

  // Runs of `run` bytes: first all their low nibbles, then all their high ones.
  TL_PORTABLE int nibble(unsigned at, unsigned i, unsigned run) const {
    return bits(at + i / (2 * run) * run + i % run, 4 * (i / run % 2), 4);
  }
  // Likewise with 32 bytes and two bits at a time.
  TL_PORTABLE int pair(unsigned at, unsigned i) const { return bits(at + i / 128 * 32 + i % 32, 2 * (i / 32 % 4), 2); }
  TL_PORTABLE int flag(unsigned at, unsigned i) const { return bits(at + i / 8, i % 8, 1); }
  TL_PORTABLE int striped_flag(unsigned at, unsigned i) const { return bits(at + i % 32, i / 32, 1); }

  // Q4_K and Q5_K: a six-bit scale and minimum for each 32 elements.
  TL_PORTABLE BlockElement with_group_fields(unsigned i, int code) const {
    const unsigned group = i / 32;
    const int scale = group < 4 ? bits(4 + group, 0, 6) : bits(8 + group, 0, 4) + 16 * bits(group, 6, 2);
    const int least = group < 4 ? bits(8 + group, 0, 6) : bits(8 + group, 4, 4) + 16 * bits(4 + group, 6, 2);
    return {half(0) * static_cast<float>(scale), code, code, -(half(2) * static_cast<float>(least))};
  }

  const uint8_t* bytes;
};

TL_PORTABLE BlockElement centred(float scale, int code, int zero) { return {scale, code, code - zero}; }

// The sixteen levels are bytes of two words, which a kernel keeps in registers.
TL_PORTABLE BlockElement non_linear(float scale, int code) {
  const uint64_t levels = code < 8 ? 0xF6EADDCFBFAD9881 : 0x7159453526190D01;
  return {scale, code, static_cast<int8_t>(levels >> (8 * (code % 8)))};
}

// The levels are twice the values of f4_e2m1, and `scale` is halved to match.
TL_PORTABLE BlockElement doubled_e2m1(float scale, int code) {
  const auto magnitude = static_cast<int>((0xC8643210U >> (4 * (code % 8))) & 15);
  return {scale, code, code < 8 ? magnitude : -magnitude};
}

TL_PORTABLE float nvfp4_scale(unsigned byte) {
  const unsigned exponent = (byte >> 3) & 15;
  const auto significand = static_cast<float>((byte & 7) + (exponent > 0 ? 8 : 0));
  return byte == 0x7F ? 0 : significand * float_from_bits(uint64_t{(exponent > 0 ? exponent : 1) + 116} << 23);
}

// A byte is a fraction of five base-3 digits.
TL_PORTABLE int ternary_digit(const BlockFields& block, unsigned i) {
  const unsigned at = i < 160 ? i % 32 : i < 240 ? 32 + i % 16 : 48 + i % 4;
  const unsigned digit = i < 160 ? i / 32 : i < 240 ? (i - 160) / 16 : (i - 240) / 4;
  const auto power_of_three = static_cast<unsigned>(0x511B090301ULL >> (8 * digit)) & 0xFF;
  return static_cast<int>(block.bytes[at] * power_of_three % 256 * 3 / 256);
}

// Not for the types that need a lookup grid: those give NaN.
TL_PORTABLE BlockElement block_element(DType dtype, const uint8_t* bytes, unsigned i) {
  const BlockFields b{bytes};
  const auto times = [](float scale, int factor) { return scale * static_cast<float>(factor); };
  const auto shifted = [](float scale, int code, float shift) { return BlockElement{scale, code, code, shift}; };
  switch (dtype) {
    case DType::q4_0:
      return centred(b.half(0), b.nibble(2, i, 16), 8);
    case DType::q4_1:
      return shifted(b.half(0), b.nibble(4, i, 16), b.half(2));
    case DType::q5_0:
      return centred(b.half(0), b.nibble(6, i, 16) + 16 * b.flag(2, i), 16);
    case DType::q5_1:
      return shifted(b.half(0), b.nibble(8, i, 16) + 16 * b.flag(4, i), b.half(2));
    case DType::q8_0:
      return centred(b.half(0), b.signed_byte(2 + i), 0);
    case DType::q8_1:
      return centred(b.half(0), b.signed_byte(4 + i), 0);
    case DType::q8_k:
      return centred(float_from_bits(b.word(0) | (uint32_t{b.word(2)} << 16)), b.signed_byte(4 + i), 0);
    case DType::q2_k:
      return shifted(times(b.half(80), b.bits(i / 16, 0, 4)), b.pair(16, i), -times(b.half(82), b.bits(i / 16, 4, 4)));
    case DType::q3_k: {
      const int scale = b.nibble(96, i / 16, 8) + 16 * b.bits(104 + i / 16 % 4, 2 * (i / 64), 2);
      return centred(times(b.half(108), scale - 32), b.pair(32, i) + 4 * b.striped_flag(0, i), 4);
    }
    case DType::q4_k:
      return b.with_group_fields(i, b.nibble(16, i, 32));
    case DType::q5_k:
      return b.with_group_fields(i, b.nibble(48, i, 32) + 16 * b.striped_flag(16, i));
    case DType::q6_k:
      return centred(times(b.half(208), b.signed_byte(192 + i / 16)), b.nibble(0, i, 64) + 16 * b.pair(128, i), 32);
    case DType::iq4_nl:
      return non_linear(b.half(0), b.nibble(2, i, 16));
    case DType::iq4_xs: {
      const int scale = b.nibble(4, i / 32, 1) + 16 * ((b.word(2) >> (2 * (i / 32))) & 3);
      return non_linear(times(b.half(0), scale - 32), b.nibble(8, i, 16));
    }
    case DType::tq1_0:
      return centred(b.half(52), ternary_digit(b, i), 1);
    case DType::tq2_0:
      return centred(b.half(64), b.pair(0, i), 1);
    case DType::q1_0:
      return {b.half(0), b.flag(2, i), 2 * b.flag(2, i) - 1};
    case DType::q2_0:
      return centred(b.half(0), b.bits(2 + i / 4, 2 * (i % 4), 2), 1);
    case DType::mxfp4: {
      const uint64_t exponent = bytes[0];  // The scale is 2^(exponent - 128), which is subnormal for 0 and 1.
      return doubled_e2m1(float_from_bits(exponent < 2 ? 0x200000 << exponent : (exponent - 1) << 23),
                          b.nibble(1, i, 16));
    }
    case DType::nvfp4:
      return doubled_e2m1(nvfp4_scale(bytes[i / 16]), b.nibble(4, i, 8));
    default:
      return {float_from_bits(0x7FC00000), 0, 0};
  }
}

}  // namespace tensorloupe
