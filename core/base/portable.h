#pragma once

#include <cstdint>
#include <cstring>

#include "tensorloupe/detail/portable.h"

namespace tensorloupe {

template <class To, class From>
TL_PORTABLE To reinterpret_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

TL_PORTABLE int64_t divide_up(int64_t number, int64_t divisor) {
  return number / divisor + (number % divisor > 0 ? 1 : 0);
}

// For totals of sizes that a damaged file may only claim to have. Neither may be negative.
TL_PORTABLE int64_t saturating_sum(int64_t a, int64_t b) { return a > INT64_MAX - b ? INT64_MAX : a + b; }

}  // namespace tensorloupe
