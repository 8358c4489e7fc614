#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

// The inner loops over f32 values, compiled for several instruction sets and chosen at run time.
// Each handles whole vectors only and returns how many values that was; the caller's scalar code does the rest.
namespace tensorloupe {

template <class Value>
struct Moments;
struct ColorScale;
struct FillRule;
class Pcg32;
enum class DType : uint8_t;

namespace simd {

int64_t widen_f16(const uint16_t* from, int64_t count, float* to);
int64_t widen_bf16(const uint16_t* from, int64_t count, float* to);

// Sets `moments`, not yet closed. Handles nothing if a value is not finite.
int64_t finite_moments(const float* values, int64_t count, Moments<float>& moments);

// Element by element. A NaN sticks in `high`.
int64_t widen_bounds(const float* values, int64_t count, float* low, float* high);
int64_t add_powers(const float* values, int64_t count, bool square, double* sums);

// Copies the values that are not strictly between the bounds to `kept`, which has room for `count`, and counts them.
int64_t keep_outside(const float* values, int64_t count, float low, float high, float* kept, int64_t& kept_count);

// `generator` stands at the first element's draw. Handles nothing for most types.
int64_t fill_random(const FillRule& rule, const Pcg32& generator, DType dtype, int64_t count, std::byte* to);

// To f16 or bf16. Handles nothing if a value is not finite, or too large for the type.
int64_t narrow(const float* values, int64_t count, DType dtype, std::byte* to);

// The rest handle everything.

// The least of `low` and the greatest of `high`, which is NaN if any of them is.
std::pair<float, float> fold_bounds(const float* low, const float* high, int64_t count);
// to[y · to_pitch + x] = from[x · from_pitch + y], where the width and height are multiples of 16.
void transpose(int word_bytes, const std::byte* from, int64_t from_pitch, std::byte* to, int64_t to_pitch,
               int64_t width, int64_t height);
void shade(const ColorScale& scale, const double* values, int64_t count, uint16_t* shades);
// Spares reading what is about to be overwritten. Other threads see the bytes after hwy::FlushStream.
void copy_past_cache(std::byte* to, const std::byte* from, int64_t bytes);

}  // namespace simd
}  // namespace tensorloupe
