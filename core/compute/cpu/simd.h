#pragma once

#include <cstdint>

// The inner loops over f32 values, compiled for several instruction sets and chosen at run time.
// Each handles whole vectors only and returns how many values that was; the caller's scalar code does the rest.
namespace tensorloupe {

template <class Value>
struct Moments;

namespace simd {

int64_t widen_f16(const uint16_t* from, int64_t count, float* to);
int64_t widen_bf16(const uint16_t* from, int64_t count, float* to);

// Sets `moments`, not yet closed. Handles nothing if a value is not finite.
int64_t finite_moments(const float* values, int64_t count, Moments<float>& moments);

// Element by element. A NaN sticks in `high`.
int64_t widen_bounds(const float* values, int64_t count, float* low, float* high);
int64_t add_powers(const float* values, int64_t count, bool square, double* sums);

}  // namespace simd
}  // namespace tensorloupe
