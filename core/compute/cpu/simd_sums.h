#pragma once

#include <cstdint>

// More inner loops as in simd.h, for the sums that checking and comparing need.
namespace tensorloupe {

struct Binning;
struct LineSums;
struct PairSums;
struct Tolerance;

namespace simd {

// Sets `sums`, but for the place of the largest error. Handles whole vectors only, and nothing if a value is not
// finite.
int64_t finite_pair_sums(const float* a, const float* b, int64_t count, const Tolerance& tolerance, PairSums& sums);
// For evenly spaced bins. A value that is not finite gets the slot after the last. Handles whole vectors only.
int64_t find_slots(const float* values, int64_t count, const Binning& binning, int32_t* slots);

// LineSums of normal f32 values, for up to kMostValues each.
struct NarrowSums {
  static constexpr int64_t kMostValues = 2048;

  uint32_t* logarithms;
  uint32_t* nonzero;
  uint32_t* zeros;
  uint32_t* peaks;
};
// These two handle everything but subnormal values, and return whether there are any. The first adds all to one sum.
bool add_to_line(const float* values, int64_t count, const NarrowSums& sum);
bool add_to_lines(const float* values, int64_t count, const NarrowSums& sums);

}  // namespace simd
}  // namespace tensorloupe
