#include "core/compute/cpu/simd_sums.h"

#include "core/compute/binning.h"
#include "core/compute/pair_sums.h"

#include "core/compute/cpu/simd_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/compute/cpu/simd_sums.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h, which includes this file again for each instruction set.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tensorloupe::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using WideTag = hn::ScalableTag<double>;
using WordTag = hn::ScalableTag<uint32_t>;

int64_t finite_pair_sums(const float* a, const float* b, int64_t count, const Tolerance& tolerance, PairSums& sums) {
  const WideTag tag;
  const hn::Rebind<float, WideTag> narrow;
  const auto step = static_cast<int64_t>(hn::Lanes(tag));
  const bool is_tolerant = tolerance.absolute > 0 || tolerance.relative > 0;
  count -= count % step;
  const auto zero = hn::Zero(tag);
  auto sum_a = zero;
  auto sum_d = zero;
  auto aa = zero;
  auto bb = zero;
  auto ad = zero;
  auto dd = zero;
  auto largest = zero;
  auto peak = zero;
  size_t differing = 0;
  size_t beyond = 0;
  size_t flushed = 0;
  for (int64_t i = 0; i < count; i += step) {
    const auto x = hn::PromoteTo(tag, hn::LoadU(narrow, a + i));
    const auto y = hn::PromoteTo(tag, hn::LoadU(narrow, b + i));
    const auto d = hn::Sub(y, x);
    const auto differs = hn::Ne(x, y);
    differing += hn::CountTrue(tag, differs);
    flushed += hn::CountTrue(tag, hn::And(differs, hn::Eq(y, zero)));
    if (is_tolerant) {
      const auto most =
          hn::Add(hn::Set(tag, tolerance.absolute), hn::Mul(hn::Set(tag, tolerance.relative), hn::Abs(x)));
      beyond += hn::CountTrue(tag, hn::Gt(hn::Abs(d), most));
    }
    largest = hn::Max(largest, hn::Abs(d));
    peak = hn::Max(peak, hn::Max(hn::Abs(x), hn::Abs(y)));
    sum_a = hn::Add(sum_a, x);
    sum_d = hn::Add(sum_d, d);
    aa = hn::MulAdd(x, x, aa);
    bb = hn::MulAdd(y, y, bb);
    ad = hn::MulAdd(x, d, ad);
    dd = hn::MulAdd(d, d, dd);
  }
  if (!std::isfinite(hn::ReduceSum(tag, dd))) return 0;
  sums = {.finite = count,
          .differing = static_cast<int64_t>(differing),
          .beyond_tolerance = static_cast<int64_t>(is_tolerant ? beyond : differing),
          .flushed = static_cast<int64_t>(flushed),
          .largest_error = hn::ReduceMax(tag, largest),
          .peak = hn::ReduceMax(tag, peak),
          .sum_a = hn::ReduceSum(tag, sum_a),
          .sum_d = hn::ReduceSum(tag, sum_d),
          .aa = hn::ReduceSum(tag, aa),
          .bb = hn::ReduceSum(tag, bb),
          .ad = hn::ReduceSum(tag, ad),
          .dd = hn::ReduceSum(tag, dd)};
  return count;
}

// The same arithmetic as Binning::slot.
int64_t find_slots(const float* values, int64_t count, const Binning& given, int32_t* slots) {
  const WideTag tag;
  const hn::Rebind<int32_t, WideTag> whole;
  const Binning binning = given;
  const auto step = static_cast<int64_t>(hn::Lanes(tag));
  const auto all = [&](double value) { return hn::Set(tag, value); };
  count -= count % step;
  for (int64_t i = 0; i < count; i += step) {
    auto value = hn::PromoteTo(tag, hn::LoadU(hn::Rebind<float, WideTag>(), values + i));
    if (binning.of_magnitude) value = hn::Abs(value);
    auto bin = hn::Mul(hn::Sub(hn::Mul(value, all(binning.prescale)), all(binning.low * binning.prescale)),
                       all(binning.bins_per_unit));
    bin = hn::IfThenElse(hn::Lt(value, all(binning.low)), all(-1), hn::Min(bin, all(binning.bins - 1)));
    bin = hn::IfThenElse(hn::Gt(value, all(binning.high)), all(binning.bins), bin);
    bin = hn::IfThenElse(hn::IsFinite(value), bin, all(binning.bins + 1));
    hn::StoreU(hn::Add(hn::DemoteInRangeTo(whole, bin), hn::Set(whole, 1)), whole, slots + i);
  }
  return count;
}

struct Terms {
  hn::Vec<WordTag> magnitude;  // 0 unless it is normal.
  hn::Vec<WordTag> is_normal;
  hn::Vec<WordTag> is_zero;
};

// Lanes past `count` are NaN, which adds nothing.
HWY_INLINE Terms terms_of(const float* values, int64_t count, hn::Mask<WordTag>& has_subnormal) {
  const WordTag tag;
  constexpr uint32_t kLeastNormal = 0x00800000;
  constexpr uint32_t kNotFinite = 0x7F800000;
  const auto* words = reinterpret_cast<const uint32_t*>(values);
  const auto loaded = count >= static_cast<int64_t>(hn::Lanes(tag))
                          ? hn::LoadU(tag, words)
                          : hn::LoadNOr(hn::Set(tag, kNotFinite), tag, words, count);
  const auto bits = hn::And(loaded, hn::Set(tag, 0x7FFFFFFF));
  const auto is_zero = hn::Eq(bits, hn::Zero(tag));
  const auto is_small = hn::Lt(bits, hn::Set(tag, kLeastNormal));
  const auto is_normal = hn::AndNot(is_small, hn::Lt(bits, hn::Set(tag, kNotFinite)));
  has_subnormal = hn::Or(has_subnormal, hn::AndNot(is_zero, is_small));
  const auto one = hn::Set(tag, 1);
  return {hn::IfThenElseZero(is_normal, bits), hn::IfThenElseZero(is_normal, one), hn::IfThenElseZero(is_zero, one)};
}

constexpr int kDroppedBits = 11;  // Leaves the 12 bits of mantissa that LineSums keeps.

bool add_to_line(const float* values, int64_t count, const NarrowSums& sum) {
  const WordTag tag;
  auto has_subnormal = hn::MaskFalse(tag);
  auto logarithms = hn::Zero(tag);
  auto nonzero = logarithms;
  auto zeros = logarithms;
  auto peak = logarithms;
  for (int64_t i = 0; i < count; i += static_cast<int64_t>(hn::Lanes(tag))) {
    const Terms terms = terms_of(values + i, count - i, has_subnormal);
    logarithms = hn::Add(logarithms, hn::ShiftRight<kDroppedBits>(terms.magnitude));
    nonzero = hn::Add(nonzero, terms.is_normal);
    zeros = hn::Add(zeros, terms.is_zero);
    peak = hn::Max(peak, terms.magnitude);
  }
  *sum.logarithms += hn::ReduceSum(tag, logarithms);
  *sum.nonzero += hn::ReduceSum(tag, nonzero);
  *sum.zeros += hn::ReduceSum(tag, zeros);
  *sum.peaks = HWY_MAX(*sum.peaks, hn::ReduceMax(tag, peak));
  return !hn::AllFalse(tag, has_subnormal);
}

// The sums have room for whole vectors.
bool add_to_lines(const float* values, int64_t count, const NarrowSums& given) {
  const WordTag tag;
  const NarrowSums sums = given;
  auto has_subnormal = hn::MaskFalse(tag);
  for (int64_t i = 0; i < count; i += static_cast<int64_t>(hn::Lanes(tag))) {
    const Terms terms = terms_of(values + i, count - i, has_subnormal);
    const auto add = [&](uint32_t* to, auto more) { hn::StoreU(hn::Add(hn::LoadU(tag, to + i), more), tag, to + i); };
    add(sums.logarithms, hn::ShiftRight<kDroppedBits>(terms.magnitude));
    add(sums.nonzero, terms.is_normal);
    add(sums.zeros, terms.is_zero);
    hn::StoreU(hn::Max(hn::LoadU(tag, sums.peaks + i), terms.magnitude), tag, sums.peaks + i);
  }
  return !hn::AllFalse(tag, has_subnormal);
}

}  // namespace tensorloupe::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloupe::simd {

HWY_EXPORT(finite_pair_sums);
HWY_EXPORT(find_slots);
HWY_EXPORT(add_to_line);
HWY_EXPORT(add_to_lines);

int64_t finite_pair_sums(const float* a, const float* b, int64_t count, const Tolerance& tolerance, PairSums& sums) {
  return HWY_DYNAMIC_DISPATCH(finite_pair_sums)(a, b, count, tolerance, sums);
}

int64_t find_slots(const float* values, int64_t count, const Binning& binning, int32_t* slots) {
  return HWY_DYNAMIC_DISPATCH(find_slots)(values, count, binning, slots);
}

bool add_to_line(const float* values, int64_t count, const NarrowSums& sum) {
  return HWY_DYNAMIC_DISPATCH(add_to_line)(values, count, sum);
}

bool add_to_lines(const float* values, int64_t count, const NarrowSums& sums) {
  return HWY_DYNAMIC_DISPATCH(add_to_lines)(values, count, sums);
}

}  // namespace tensorloupe::simd
#endif
