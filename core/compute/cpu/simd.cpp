#include "core/compute/cpu/simd.h"

#include "core/compute/moments.h"

#include "core/compute/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/compute/cpu/simd.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h, which includes this file again for each instruction set.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tensorloupe::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Doubles = hn::ScalableTag<double>;
using HalfOfFloats = hn::Rebind<float, Doubles>;

template <class Tag>
int64_t lanes(Tag tag) {
  return static_cast<int64_t>(hn::Lanes(tag));
}

template <class Narrow>
int64_t widen(const uint16_t* from, int64_t count, float* to) {
  const Floats floats;
  int64_t i = 0;
  for (; i + lanes(floats) <= count; i += lanes(floats)) {
    const auto narrow = hn::BitCast(hn::Rebind<Narrow, Floats>(), hn::LoadU(hn::Rebind<uint16_t, Floats>(), from + i));
    hn::StoreU(hn::PromoteTo(floats, narrow), floats, to + i);
  }
  return i;
}

int64_t widen_f16(const uint16_t* from, int64_t count, float* to) {
  // Without the F16C instructions, Highway's conversion does not keep infinities and NaN.
  return HWY_TARGET == HWY_SSE2 || HWY_TARGET == HWY_EMU128 || HWY_TARGET == HWY_SCALAR
             ? 0
             : widen<hwy::float16_t>(from, count, to);
}

int64_t widen_bf16(const uint16_t* from, int64_t count, float* to) { return widen<hwy::bfloat16_t>(from, count, to); }

int64_t finite_moments(const float* values, int64_t count, Moments<float>& moments) {
  const Floats floats;
  const Doubles doubles;
  count -= count % lanes(floats);
  if (count == 0) return 0;
  const auto pivot = hn::Set(doubles, values[0]);
  auto low = hn::Set(floats, values[0]);
  auto high = low;
  auto sum = hn::Zero(doubles);
  auto lower_squares = sum;
  auto upper_squares = sum;
  size_t zeros = 0;
  for (int64_t i = 0; i < count; i += lanes(floats)) {
    const auto vector = hn::LoadU(floats, values + i);
    low = hn::Min(low, vector);
    high = hn::Max(high, vector);
    zeros += hn::CountTrue(floats, hn::Eq(vector, hn::Zero(floats)));
    const auto lower = hn::Sub(hn::PromoteLowerTo(doubles, vector), pivot);
    const auto upper = hn::Sub(hn::PromoteUpperTo(doubles, vector), pivot);
    sum = hn::Add(sum, hn::Add(lower, upper));
    lower_squares = hn::MulAdd(lower, lower, lower_squares);
    upper_squares = hn::MulAdd(upper, upper, upper_squares);
  }
  const double squares = hn::ReduceSum(doubles, hn::Add(lower_squares, upper_squares));
  if (!is_finite(squares)) return 0;
  moments = {.finite = count,
             .zeros = static_cast<int64_t>(zeros),
             .sum = hn::ReduceSum(doubles, sum),
             .squares = squares,
             .pivot = values[0],
             .min = hn::ReduceMin(floats, low),
             .max = hn::ReduceMax(floats, high)};
  return count;
}

int64_t widen_bounds(const float* values, int64_t count, float* low, float* high) {
  const Floats floats;
  int64_t i = 0;
  for (; i + lanes(floats) <= count; i += lanes(floats)) {
    const auto vector = hn::LoadU(floats, values + i);
    const auto old_high = hn::LoadU(floats, high + i);
    hn::StoreU(hn::Min(vector, hn::LoadU(floats, low + i)), floats, low + i);
    hn::StoreU(hn::IfThenElse(hn::Or(hn::Gt(vector, old_high), hn::IsNaN(vector)), vector, old_high), floats, high + i);
  }
  return i;
}

int64_t add_powers(const float* values, int64_t count, bool square, double* sums) {
  const Doubles doubles;
  int64_t i = 0;
  for (; i + lanes(doubles) <= count; i += lanes(doubles)) {
    const auto vector = hn::PromoteTo(doubles, hn::LoadU(HalfOfFloats(), values + i));
    hn::StoreU(hn::Add(square ? hn::Mul(vector, vector) : vector, hn::LoadU(doubles, sums + i)), doubles, sums + i);
  }
  return i;
}

int64_t keep_outside(const float* values, int64_t count, float low, float high, float* kept, int64_t& kept_count) {
  const Floats floats;
  size_t total = 0;
  int64_t i = 0;
  for (; i + lanes(floats) <= count; i += lanes(floats)) {
    const auto vector = hn::LoadU(floats, values + i);
    const auto outside = hn::Not(hn::And(hn::Gt(vector, hn::Set(floats, low)), hn::Lt(vector, hn::Set(floats, high))));
    hn::StoreU(hn::Compress(vector, outside), floats, kept + total);
    total += hn::CountTrue(floats, outside);
  }
  kept_count = static_cast<int64_t>(total);
  return i;
}

std::pair<float, float> fold_bounds(const float* low, const float* high, int64_t count) {
  const Floats floats;
  auto least = hn::Set(floats, low[0]);
  auto greatest = hn::Set(floats, high[0]);
  auto has_nan = hn::MaskFalse(floats);
  for (int64_t i = 0; i < count; i += lanes(floats)) {
    const auto highs = hn::LoadNOr(greatest, floats, high + i, count - i);
    least = hn::Min(least, hn::LoadNOr(least, floats, low + i, count - i));
    greatest = hn::Max(greatest, highs);
    has_nan = hn::Or(has_nan, hn::IsNaN(highs));
  }
  return {hn::ReduceMin(floats, least),
          hn::AllFalse(floats, has_nan) ? hn::ReduceMax(floats, greatest) : std::numeric_limits<float>::quiet_NaN()};
}

}  // namespace tensorloupe::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloupe::simd {

HWY_EXPORT(widen_f16);
HWY_EXPORT(widen_bf16);
HWY_EXPORT(finite_moments);
HWY_EXPORT(widen_bounds);
HWY_EXPORT(add_powers);
HWY_EXPORT(keep_outside);
HWY_EXPORT(fold_bounds);

std::pair<float, float> fold_bounds(const float* low, const float* high, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(fold_bounds)(low, high, count);
}

int64_t keep_outside(const float* values, int64_t count, float low, float high, float* kept, int64_t& kept_count) {
  return HWY_DYNAMIC_DISPATCH(keep_outside)(values, count, low, high, kept, kept_count);
}

int64_t widen_f16(const uint16_t* from, int64_t count, float* to) {
  return HWY_DYNAMIC_DISPATCH(widen_f16)(from, count, to);
}

int64_t widen_bf16(const uint16_t* from, int64_t count, float* to) {
  return HWY_DYNAMIC_DISPATCH(widen_bf16)(from, count, to);
}

int64_t finite_moments(const float* values, int64_t count, Moments<float>& moments) {
  return HWY_DYNAMIC_DISPATCH(finite_moments)(values, count, moments);
}

int64_t widen_bounds(const float* values, int64_t count, float* low, float* high) {
  return HWY_DYNAMIC_DISPATCH(widen_bounds)(values, count, low, high);
}

int64_t add_powers(const float* values, int64_t count, bool square, double* sums) {
  return HWY_DYNAMIC_DISPATCH(add_powers)(values, count, square, sums);
}

}  // namespace tensorloupe::simd
#endif
