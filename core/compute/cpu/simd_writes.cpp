#include "core/compute/color_scale.h"
#include "core/compute/cpu/simd.h"
#include "core/compute/cpu/simd_targets.h"
#include "core/compute/fill_rule.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/compute/cpu/simd_writes.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h, which includes this file again for each instruction set.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tensorloupe::simd::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Form = FillRule::Form;

// Enough independent generators to hide the latency of a 64-bit product.
constexpr int kGenerators = 64;

bool can_store(DType dtype) {
  // Without the F16C instructions, Highway rounds to f16 in another way.
  const bool has_f16 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;
  return dtype == DType::f32 || dtype == DType::bf16 || (dtype == DType::f16 && has_f16);
}

// As many values as there are generators.
HWY_INLINE void store_as(DType dtype, const float* values, std::byte* to) {
  const hn::CappedTag<float, kGenerators> floats;
  const hn::RebindToUnsigned<decltype(floats)> words;
  const hn::Rebind<uint16_t, decltype(floats)> halves;
  for (size_t i = 0; i < kGenerators; i += hn::Lanes(floats)) {
    const auto vector = hn::LoadU(floats, values + i);
    if (dtype == DType::f32) {
      hn::StoreU(vector, floats, reinterpret_cast<float*>(to) + i);
    } else if (dtype == DType::f16) {
      const auto narrow = hn::DemoteTo(hn::Rebind<hwy::float16_t, decltype(floats)>(), vector);
      hn::StoreU(hn::BitCast(halves, narrow), halves, reinterpret_cast<uint16_t*>(to) + i);
    } else {
      // To nearest, and ties to even.
      const auto bits = hn::BitCast(words, vector);
      const auto nudge = hn::Add(hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1)), hn::Set(words, 0x7FFF));
      hn::StoreU(hn::TruncateTo(halves, hn::ShiftRight<16>(hn::Add(bits, nudge))), halves,
                 reinterpret_cast<uint16_t*>(to) + i);
    }
  }
}

// The compiler makes vectors of the inner loop, so the formulas stay those that the GPU runs.
template <Form kForm>
HWY_FLATTEN void fill_as(const FillRule rule, Pcg32 generator, DType dtype, int64_t count, std::byte* to) {
  const Pcg32::Jump next = generator.jump(rule.draws_per_element());
  const Pcg32::Jump leap = generator.jump(static_cast<uint64_t>(kGenerators) * rule.draws_per_element());
  const uint64_t increment = generator.increment();
  alignas(64) std::array<uint64_t, kGenerators> states;
  alignas(64) std::array<float, kGenerators> values;
  for (uint64_t& state : states) {
    state = generator.state();
    generator.advance(next);
  }
  for (int64_t done = 0; done < count; done += kGenerators) {
    for (int i = 0; i < kGenerators; ++i) {
      values[i] = rule.random_value(kForm, Pcg32::resume(states[i], increment));
      states[i] = states[i] * leap.multiplier + leap.increment;
    }
    store_as(dtype, values.data(), to + done * (dtype == DType::f32 ? 4 : 2));
  }
}

int64_t fill_random(const FillRule& rule, const Pcg32& generator, DType dtype, int64_t count, std::byte* to) {
  if (!rule.suits_vectors() || !can_store(dtype)) return 0;
  count -= count % kGenerators;
  if (count == 0) return 0;
  (rule.form == Form::normal    ? fill_as<Form::normal>
   : rule.form == Form::uniform ? fill_as<Form::uniform>
                                : fill_as<Form::symmetric>)(rule, generator, dtype, count, to);
  return count;
}

int64_t narrow(const float* values, int64_t count, DType dtype, std::byte* to) {
  count -= count % kGenerators;
  const float limit = dtype == DType::f16 ? 65504 : 1e37F;
  int64_t fitting = 0;
  for (int64_t i = 0; i < count; ++i) fitting += std::abs(values[i]) <= limit ? 1 : 0;
  if (fitting < count || !can_store(dtype)) return 0;
  for (int64_t done = 0; done < count; done += kGenerators) store_as(dtype, values + done, to + 2 * done);
  return count;
}

// With its choices made outside the loop, the compiler makes vectors of the very function that the GPU runs.
template <bool kCentred>
HWY_FLATTEN void shade_linearly(ColorScale scale, const double* values, int64_t count, Shade* shades) {
  scale.log_knee = 0;
  scale.centred = kCentred;
  constexpr int kRun = 64;
  int64_t done = 0;
  for (; done + kRun <= count; done += kRun) {
    for (int i = 0; i < kRun; ++i) shades[done + i] = scale.shade(values[done + i]);
  }
  for (; done < count; ++done) shades[done] = scale.shade(values[done]);
}

void shade(const ColorScale& scale, const double* values, int64_t count, Shade* shades) {
  if (scale.log_knee > 0) {
    for (int64_t i = 0; i < count; ++i) shades[i] = scale.shade(values[i]);
  } else {
    (scale.centred ? shade_linearly<true> : shade_linearly<false>)(scale, values, count, shades);
  }
}

// Squares of 16 bytes a side. Interleaving the first half of the lines with the second, once for each bit of a line's
// number, swaps rows and columns.
template <class Word>
void transpose_as(const Word* from, int64_t from_pitch, Word* to, int64_t to_pitch, int64_t width, int64_t height) {
#if HWY_TARGET != HWY_SCALAR
  constexpr int kSide = 16 / sizeof(Word);
  const hn::Full128<Word> words;
  for (int64_t y = 0; y < height; y += kSide) {
    for (int64_t x = 0; x < width; x += kSide) {
      std::array<hn::Vec128<Word>, kSide> lines;
      HWY_UNROLL(16)
      for (int i = 0; i < kSide; ++i) lines[i] = hn::LoadU(words, from + (x + i) * from_pitch + y);
      HWY_UNROLL(4)
      for (int round = 1; round < kSide; round *= 2) {
        const auto old = lines;
        HWY_UNROLL(8)
        for (int i = 0; i < kSide / 2; ++i) {
          lines[2 * i] = hn::InterleaveLower(words, old[i], old[i + kSide / 2]);
          lines[2 * i + 1] = hn::InterleaveUpper(words, old[i], old[i + kSide / 2]);
        }
      }
      HWY_UNROLL(16)
      for (int i = 0; i < kSide; ++i) hn::StoreU(lines[i], words, to + (y + i) * to_pitch + x);
    }
  }
#else
  for (int64_t i = 0; i < width * height; ++i)
    to[i / width * to_pitch + i % width] = from[i % width * from_pitch + i / width];
#endif
}

void transpose(int word_bytes, const std::byte* from, int64_t from_pitch, std::byte* to, int64_t to_pitch,
               int64_t width, int64_t height) {
  const auto run = [&]<class Word>(Word) HWY_ATTR {
    transpose_as(reinterpret_cast<const Word*>(from), from_pitch, reinterpret_cast<Word*>(to), to_pitch, width, height);
  };
  if (word_bytes == 1) run(uint8_t{});
  if (word_bytes == 2) run(uint16_t{});
  if (word_bytes == 4) run(uint32_t{});
  if (word_bytes == 8) run(uint64_t{});
}

void copy_past_cache(std::byte* to, const std::byte* from, int64_t bytes) {
  const hn::ScalableTag<uint32_t> words;
  const auto size = static_cast<int64_t>(hn::Lanes(words) * sizeof(uint32_t));
  int64_t done = std::min<int64_t>((0 - reinterpret_cast<uintptr_t>(to)) % 64, bytes);
  std::memcpy(to, from, done);
  for (const int64_t end = done + (bytes - done) / 64 * 64; done < end; done += size) {
    const auto vector = hn::LoadU(hn::ScalableTag<uint8_t>(), reinterpret_cast<const uint8_t*>(from + done));
    hn::Stream(hn::BitCast(words, vector), words, reinterpret_cast<uint32_t*>(to + done));
  }
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace tensorloupe::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorloupe::simd {

HWY_EXPORT(fill_random);
HWY_EXPORT(narrow);
HWY_EXPORT(shade);
HWY_EXPORT(transpose);
HWY_EXPORT(copy_past_cache);

int64_t fill_random(const FillRule& rule, const Pcg32& generator, DType dtype, int64_t count, std::byte* to) {
  return HWY_DYNAMIC_DISPATCH(fill_random)(rule, generator, dtype, count, to);
}

void transpose(int word_bytes, const std::byte* from, int64_t from_pitch, std::byte* to, int64_t to_pitch,
               int64_t width, int64_t height) {
  HWY_DYNAMIC_DISPATCH(transpose)(word_bytes, from, from_pitch, to, to_pitch, width, height);
}

int64_t narrow(const float* values, int64_t count, DType dtype, std::byte* to) {
  return HWY_DYNAMIC_DISPATCH(narrow)(values, count, dtype, to);
}

void shade(const ColorScale& scale, const double* values, int64_t count, Shade* shades) {
  HWY_DYNAMIC_DISPATCH(shade)(scale, values, count, shades);
}

void copy_past_cache(std::byte* to, const std::byte* from, int64_t bytes) {
  HWY_DYNAMIC_DISPATCH(copy_past_cache)(to, from, bytes);
}

}  // namespace tensorloupe::simd
#endif
