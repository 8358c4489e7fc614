#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "core/base/portable.h"
#include "core/tensor/dtype.h"

// Between numbers and the bits of one element, for any type, on the host and the GPU.
namespace tensorloupe {

inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

TL_PORTABLE uint64_t low_mask(int bits) { return bits >= 64 ? ~uint64_t{0} : (uint64_t{1} << bits) - 1; }

TL_PORTABLE int64_t sign_extended(uint64_t bits, int width) {
  return static_cast<int64_t>(bits << (64 - width)) >> (64 - width);
}

TL_PORTABLE float float_from_bits(uint64_t bits) { return reinterpret_bits<float>(static_cast<uint32_t>(bits)); }

// The GPU's own conversions and negation do not keep a NaN's sign and payload, so these spell out what the CPU does.
TL_PORTABLE double widened(uint64_t float_bits) {
  if ((float_bits & 0x7FFFFFFF) <= 0x7F800000) return float_from_bits(float_bits);
  return reinterpret_bits<double>((float_bits >> 31 << 63) | 0x7FF8000000000000 | ((float_bits & 0x7FFFFF) << 29));
}

TL_PORTABLE uint64_t narrowed_bits(double value) {
  const auto bits = reinterpret_bits<uint64_t>(value);
  if (!std::isnan(value)) return reinterpret_bits<uint32_t>(static_cast<float>(value));
  return (bits >> 63 << 31) | 0x7FC00000 | ((bits >> 29) & 0x7FFFFF);
}

TL_PORTABLE double with_sign(double magnitude, bool negative) {
  return reinterpret_bits<double>(reinterpret_bits<uint64_t>(magnitude) | (uint64_t{negative} << 63));
}

TL_PORTABLE double complex_magnitude(uint64_t bits) {
  const double real = float_from_bits(bits);
  const double imaginary = float_from_bits(bits >> 32);
  return sqrt(real * real + imaginary * imaginary);
}

// Not hypot, which differs between the host and the GPU.
TL_PORTABLE double complex_magnitude(double real, double imaginary) {
  const double larger = fmax(fabs(real), fabs(imaginary));
  const double scale = larger > 0x1p500 ? 0x1p-600 : larger < 0x1p-400 ? 0x1p600 : 1;
  real *= scale;
  imaginary *= scale;
  return sqrt(real * real + imaginary * imaginary) / scale;
}

TL_PORTABLE double decode_small_float(const Encoding& type, uint64_t bits) {
  if (type.specials == Specials::exponent_only) {
    return bits == 0xFF ? kNaN : ldexp(1.0, static_cast<int>(bits) - type.bias);
  }
  const uint64_t magnitude = bits & low_mask(type.bits - 1);
  const bool negative = ((bits >> (type.bits - 1)) & 1) != 0;
  const auto exponent = static_cast<int>(magnitude >> type.mantissa_bits);
  const uint64_t mantissa = magnitude & low_mask(type.mantissa_bits);
  const uint64_t significand = exponent == 0 ? mantissa : mantissa | (uint64_t{1} << type.mantissa_bits);
  double value =
      ldexp(static_cast<double>(significand), (exponent == 0 ? 1 : exponent) - type.bias - type.mantissa_bits);
  if (type.specials == Specials::ieee && exponent == (1 << type.exponent_bits) - 1) {
    value = mantissa == 0 ? kInfinity : kNaN;
  }
  if (type.specials == Specials::nan_all_ones && magnitude == low_mask(type.bits - 1)) value = kNaN;
  if (type.specials == Specials::nan_negative_zero && negative && magnitude == 0) return kNaN;
  return with_sign(value, negative);
}

// Exact, except for 64-bit integers beyond 2^53. A complex number gives its magnitude; of a c128,
// `bits` are only the real part.
TL_PORTABLE double decode(const Encoding& type, uint64_t bits) {
  switch (type.kind) {
    case Kind::signed_integer:
      return static_cast<double>(sign_extended(bits, type.bits));
    case Kind::unsigned_integer:
      return static_cast<double>(bits & low_mask(type.bits));
    case Kind::boolean:
      return bits != 0 ? 1 : 0;
    case Kind::complex:
      return type.bits == 64 ? complex_magnitude(bits) : fabs(reinterpret_bits<double>(bits));
    case Kind::floating:
      break;
  }
  if (type.bits == 64) return reinterpret_bits<double>(bits);
  return type.bits == 32 ? widened(bits) : decode_small_float(type, bits);
}

TL_PORTABLE uint64_t largest_finite_code(const Encoding& type) {
  const uint64_t all_ones = low_mask(type.bits - 1);
  if (type.specials == Specials::ieee) return all_ones - (uint64_t{1} << type.mantissa_bits);
  return type.specials == Specials::nan_all_ones ? all_ones - 1 : all_ones;
}

// Ties go to even. Overflow gives infinity; failing that NaN; failing that the largest number.
TL_PORTABLE uint64_t encode_small_float(const Encoding& type, double value) {
  const auto source = reinterpret_bits<uint64_t>(value);
  const int exponent = static_cast<int>((source >> 52) & 0x7FF) - 1023;
  const bool is_nan = (source << 1) > (uint64_t{0x7FF} << 53);
  if (type.specials == Specials::exponent_only) {
    const int code = exponent + type.bias + static_cast<int>((source >> 51) & 1);
    if (!(value > 0) || code > 0xFF) return 0xFF;
    return code < 0 ? 0 : code;
  }

  const int least_exponent = 1 - type.bias;
  const int shortfall = exponent < least_exponent ? least_exponent - exponent : 0;
  const int dropped = 52 - type.mantissa_bits + shortfall;
  uint64_t code = 0;
  if (dropped < 54) {
    const uint64_t significand = (source & low_mask(52)) | (uint64_t{1} << 52);
    const uint64_t rounded = (significand + low_mask(dropped - 1) + ((significand >> dropped) & 1)) >> dropped;
    // The leading one of a normal number carries into the exponent field.
    code = (static_cast<uint64_t>(exponent + shortfall - least_exponent) << type.mantissa_bits) + rounded;
  }

  const uint64_t sign_bit = uint64_t{1} << (type.bits - 1);
  const uint64_t sign = (source >> 63) != 0 ? sign_bit : 0;
  const uint64_t largest = largest_finite_code(type);
  if (code <= largest) return code == 0 && type.specials == Specials::nan_negative_zero ? 0 : sign | code;
  switch (type.specials) {
    case Specials::ieee:
      return sign | (largest + 1) | (is_nan ? uint64_t{1} << (type.mantissa_bits - 1) : 0);
    case Specials::nan_all_ones:
      return sign | (largest + 1);
    case Specials::nan_negative_zero:
      return sign_bit;
    default:
      return is_nan ? 0 : sign | largest;
  }
}

// Ties go to even, the ends saturate, and NaN gives 0.
TL_PORTABLE uint64_t encode_integer(const Encoding& type, double value) {
  const bool is_signed = type.kind == Kind::signed_integer;
  const int width = is_signed ? type.bits - 1 : type.bits;
  const double limit = 2 * static_cast<double>(uint64_t{1} << (width - 1));
  const double rounded = rint(value);
  if (rounded >= limit) return low_mask(width);
  if (rounded >= 0) return static_cast<uint64_t>(rounded);
  if (!is_signed || !(rounded < 0)) return 0;
  return static_cast<uint64_t>(static_cast<int64_t>(rounded < -limit ? -limit : rounded)) & low_mask(type.bits);
}

TL_PORTABLE uint64_t encode(const Encoding& type, double value) {
  if (type.kind == Kind::boolean) return value != 0 ? 1 : 0;
  if (type.kind == Kind::signed_integer || type.kind == Kind::unsigned_integer) return encode_integer(type, value);
  if (type.bits == (type.kind == Kind::complex ? 64 : 32)) return narrowed_bits(value);
  return type.bits >= 64 ? reinterpret_bits<uint64_t>(value) : encode_small_float(type, value);
}

}  // namespace tensorloupe
