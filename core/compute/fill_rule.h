#pragma once

#include <cmath>
#include <cstdint>

#include "core/tensor/encoding.h"
#include "tensorloupe/pcg32.h"

// The value that an initializer gives each element. Only correctly rounded operations are used (no library logarithm
// or cosine), so that every back end produces the same bits.
namespace tensorloupe {

TL_PORTABLE float unit_interval(uint32_t draw) { return reinterpret_bits<float>(draw >> 9 | 0x3F800000) - 1; }

// For normal positive x, by the series of 2·atanh((m - 1) / (m + 1)) with the mantissa m within [√½, √2).
TL_PORTABLE float portable_log(float x) {
  const auto bits = reinterpret_bits<int32_t>(x);
  const int32_t exponent = (bits - 0x3F3504F3) >> 23;
  const auto mantissa = reinterpret_bits<float>(bits - exponent * (1 << 23));
  const float s = (mantissa - 1) / (mantissa + 1);
  const float s2 = s * s;
  const float series = 1 + s2 * (1.0F / 3 + s2 * (1.0F / 5 + s2 * (1.0F / 7 + s2 * (1.0F / 9))));
  return static_cast<float>(exponent) * 0.69314718F + 2 * s * series;
}

// For |x| ≤ π/2, by its Taylor series.
TL_PORTABLE float portable_sin(float x) {
  const float x2 = x * x;
  const float tail = 1.0F / 5040 - x2 * (1.0F / 362880 - x2 * (1.0F / 39916800));
  return x * (1 - x2 * (1.0F / 6 - x2 * (1.0F / 120 - x2 * tail)));
}

// Box and Muller's transform. Half a turn is enough, since only one of the pair is used.
TL_PORTABLE float standard_normal(uint32_t radius_draw, uint32_t angle_draw) {
  const float radius = sqrtf(-2 * portable_log((static_cast<float>(radius_draw) + 0.5F) * 0x1p-32F));
  return radius * portable_sin((unit_interval(angle_draw) - 0.5F + 0x1p-24F) * 3.14159265F);
}

struct FillRule {
  // `grid` is uniform as tiny-cuda-nn's GPU kernel does it: fused, and from every fourth draw.
  enum class Form : uint8_t { uniform, grid, symmetric, normal, constant, diagonal, arange };

  TL_PORTABLE int draws_per_element() const {
    if (form == Form::normal) return 2;
    if (form == Form::grid) return 4;
    return form == Form::uniform || form == Form::symmetric ? 1 : 0;
  }

  // Whether the vector code may be used, whose conversions are right for finite values only.
  bool suits_vectors() const {
    return (form == Form::uniform || form == Form::symmetric || form == Form::normal) &&
           std::abs(low) + std::abs(gain) < 1e37F;
  }

  // For the forms that draw. `generator` stands at the element's first draw. `known` is `form`, as a constant where the
  // caller has one.
  TL_PORTABLE float random_value(Form known, Pcg32 generator) const {
    if (known == Form::normal) {
      const uint32_t first = generator.next_uint();
      return standard_normal(first, generator.peek()) * gain;
    }
    const float u = unit_interval(generator.peek());
    return known == Form::symmetric ? u * 2 * gain - gain
           : known == Form::uniform ? low + u * gain
                                    : fmaf(u, gain, low);
  }

  TL_PORTABLE uint64_t random_bits(Pcg32 generator) const {
    const float value = random_value(form, generator);
    return type.kind == Kind::floating && type.bits == 32 ? reinterpret_bits<uint32_t>(value) : encode(type, value);
  }

  // For the others. `position` is the element's place in row-major order.
  TL_PORTABLE uint64_t patterned_bits(int64_t position) const {
    if (form == Form::arange) return encode(type, static_cast<double>(position) * constant);
    return encode(type, form == Form::constant || position / columns == position % columns ? constant : 0);
  }

  Form form;
  Encoding type;
  Pcg32 start;
  float low = 0;
  float gain = 1;
  double constant = 0;
  int64_t columns = 1;
};

}  // namespace tensorloupe
