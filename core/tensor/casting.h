#pragma once

#include <algorithm>

#include "core/tensor/encoding.h"

// From one element type to another, on the host and the GPU.
namespace tensorloupe {

TL_PORTABLE bool is_integer(const Encoding& type) {
  return type.kind == Kind::signed_integer || type.kind == Kind::unsigned_integer;
}

// Any 64-bit integer, signed or not.
struct Integer {
  bool negative;
  uint64_t magnitude;
};

TL_PORTABLE Integer integer_of(const Encoding& type, uint64_t bits) {
  if (type.kind == Kind::unsigned_integer || sign_extended(bits, type.bits) >= 0) return {false, bits};
  return {true, 0 - static_cast<uint64_t>(sign_extended(bits, type.bits))};
}

TL_PORTABLE uint64_t largest_magnitude(const Encoding& type, bool negative) {
  if (type.kind == Kind::unsigned_integer) return negative ? 0 : low_mask(type.bits);
  return low_mask(type.bits - 1) + (negative ? 1 : 0);
}

TL_PORTABLE uint64_t saturated_bits(const Encoding& type, Integer integer) {
  const uint64_t magnitude = std::min(integer.magnitude, largest_magnitude(type, integer.negative));
  return (integer.negative ? 0 - magnitude : magnitude) & low_mask(type.bits);
}

// Keeps a trace of the bits that a double drops, so that narrowing it further rounds only once.
TL_PORTABLE double rounded_to_odd(Integer integer) {
  uint64_t dropped = 0;
  for (uint64_t excess = integer.magnitude >> 53; excess != 0; excess >>= 1) dropped = 2 * dropped + 1;
  const uint64_t sticky = (integer.magnitude & dropped) != 0 ? dropped + 1 : 0;
  const auto value = static_cast<double>((integer.magnitude & ~dropped) | sticky);
  return integer.negative ? -value : value;
}

// Rounds once, to nearest. Integers saturate.
TL_PORTABLE uint64_t cast_bits(const Encoding& from, const Encoding& to, uint64_t bits) {
  if (!is_integer(from) || (to.kind == Kind::floating && to.bits == 64) || to.bits == 128)
    return encode(to, decode(from, bits));
  const Integer integer = integer_of(from, bits);
  return is_integer(to) ? saturated_bits(to, integer) : encode(to, rounded_to_odd(integer));
}

// Whether `bits`, the encoding of `value`, come near it, rather than overflowing, saturating, or lacking NaN or
// infinity.
TL_PORTABLE bool comes_near(const Encoding& type, uint64_t bits, double value) {
  if (type.kind == Kind::boolean || (type.exponent_bits >= 8 && type.specials == Specials::ieee && fabs(value) < 1e38))
    return true;
  const double stored = copysign(decode(type, bits), value);
  if (!std::isfinite(value)) return stored == value || (std::isnan(stored) && std::isnan(value));
  if (is_integer(type)) return fabs(stored - value) <= 0.5;
  // The types without NaN saturate; rounding alone moves a value by a fifth at most.
  return std::isfinite(stored) &&
         (type.specials != Specials::none || fabs(stored - value) <= fmax(0.25, fabs(value) / 5));
}

// Casts element `i` of one dense array into another. Returns whether it came near.
struct Caster {
  TL_PORTABLE bool operator()(int64_t i) const {
    const uint64_t before = from.bits <= 8    ? source[i]
                            : from.bits == 16 ? reinterpret_cast<const uint16_t*>(source)[i]
                            : from.bits == 32 ? reinterpret_cast<const uint32_t*>(source)[i]
                                              : reinterpret_cast<const uint64_t*>(source)[i];
    const uint64_t after = cast_bits(from, to, before);
    if (to.bits <= 8) target[i] = static_cast<uint8_t>(after);
    if (to.bits == 16) reinterpret_cast<uint16_t*>(target)[i] = static_cast<uint16_t>(after);
    if (to.bits == 32) reinterpret_cast<uint32_t*>(target)[i] = static_cast<uint32_t>(after);
    if (to.bits == 64) reinterpret_cast<uint64_t*>(target)[i] = after;
    return comes_near(to, after, decode(from, before));
  }

  Encoding from;
  Encoding to;
  const uint8_t* source;
  uint8_t* target;
};

}  // namespace tensorloupe
