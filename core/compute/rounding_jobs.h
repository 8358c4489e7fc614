#pragma once

#include <cmath>

#include "core/tensor/encoding.h"

// The jobs of block_rounding.h. Each item is a group of values that share a scale.
namespace tensorloupe {

struct RoundingGroups {
  template <int kSize>
  struct alignas(16) Group {
    float at[kSize];  // NOLINT(modernize-avoid-c-arrays): it must stay in registers.
  };

  template <int kSize>
  TL_PORTABLE Group<kSize> load(int64_t group) const {
    Group<kSize> x = reinterpret_cast<const Group<kSize>*>(values)[group];
    for (float& value : x.at) value = fabsf(value) < 1e-12F ? 0 : value;
    return x;
  }
  template <int kSize, class Round>
  TL_PORTABLE void store(int64_t group, Group<kSize> x, Round round) const {
    for (float& value : x.at) value = round(value);
    reinterpret_cast<Group<kSize>*>(values)[group] = x;
  }
  // The first of the largest in magnitude.
  TL_PORTABLE static float extreme(const float* x, int count, int stride = 1) {
    float found = 0;
    for (int i = 0; i < count * stride; i += stride) found = fabsf(x[i]) > fabsf(found) ? x[i] : found;
    return found;
  }
  TL_PORTABLE static float level(float x, float low, float high) { return fminf(fmaxf(rintf(x), low), high); }
  TL_PORTABLE float as_half(float value) const { return static_cast<float>(decode(half, encode(half, value))); }

  DType dtype;
  Encoding half;
  float* values;
  float* fits;  // A scale and a shift for each group.
};

// Tries steps near the one that spans the group, and keeps the line that fits their levels best.
struct FitGroupJob : RoundingGroups {
  TL_PORTABLE void operator()(int64_t group) const { dtype == DType::q6_k ? fit_scale(group) : fit_line(group); }

  TL_PORTABLE void fit_scale(int64_t group) const {
    constexpr int kSize = 16;
    const Group<kSize> x = load<kSize>(group);
    const float peak = extreme(x.at, kSize);
    float scale = 0;
    float best = 0;
    for (int trial = 0; trial < 19 && peak != 0; ++trial) {
      const int offset = trial == 0 ? 0 : trial <= 9 ? trial - 10 : trial - 9;
      const float per_step = -(32 + 0.1F * static_cast<float>(offset)) / peak;
      float xl = 0;
      float ll = 0;
      for (const float value : x.at) {
        const float l = level(per_step * value, -32, 31);
        xl += value * value * value * l;
        ll += value * value * l * l;
      }
      if (ll > 0 && (trial == 0 || xl * xl > best * ll)) {
        scale = xl / ll;
        best = scale * xl;
      }
    }
    fits[2 * group] = scale;
  }

  TL_PORTABLE void fit_line(int64_t group) const {
    constexpr int kSize = 32;
    const bool has_five_bits = dtype == DType::q5_k;
    const float top = has_five_bits ? 31 : 15;
    const Group<kSize> x = load<kSize>(group);
    float squares = 0;
    float low = 0;
    float high = x.at[0];
    for (const float value : x.at) {
      squares += value * value;
      low = fminf(low, value);
      high = fmaxf(high, value);
    }
    // A value's weight is its magnitude and this.
    const float base = sqrtf(squares / kSize);
    float w = 0;
    float wx = 0;
    for (const float value : x.at) {
      w += base + fabsf(value);
      wx += (base + fabsf(value)) * value;
    }
    const auto misfit = [&](float per_step, float origin, float scale, float shift) {
      float sum = 0;
      for (const float value : x.at) {
        const float error = scale * level(per_step * (value - origin), 0, top) + shift - value;
        sum += (base + fabsf(value)) * (error * error);
      }
      return sum;
    };
    float scale = high == low ? 0 : 1 / (top / (high - low));
    float best = high == low ? 0 : misfit(top / (high - low), low, scale, low);
    for (int trial = 0; trial <= (has_five_bits ? 15 : 20) && scale != 0; ++trial) {
      const float per_step = ((has_five_bits ? -0.5F : -1.0F) + 0.1F * static_cast<float>(trial) + top) / (high - low);
      float wl = 0;
      float wll = 0;
      float wxl = 0;
      for (const float value : x.at) {
        const float l = level(per_step * (value - low), 0, top);
        const float weighted = (base + fabsf(value)) * l;
        wl += weighted;
        wll += weighted * l;
        wxl += weighted * value;
      }
      const float determinant = w * wll - wl * wl;
      if (!(determinant > 0)) continue;
      const float fitted = (wll * wx - wl * wxl) / determinant;
      const float shift = fitted > 0 ? 0 : fitted;
      const float slope = fitted > 0 ? wxl / wll : (w * wxl - wx * wl) / determinant;
      if (const float found = misfit(per_step, low, slope, shift); found < best) {
        best = found;
        scale = slope;
        low = shift;
      }
    }
    fits[2 * group] = scale;
    fits[2 * group + 1] = -low;
  }
};

// Rounds the scales as they would be stored, and then the values.
struct RoundGroupJob : RoundingGroups {
  TL_PORTABLE void operator()(int64_t group) const {
    if (dtype == DType::mxfp4) return round_by_exponent(group);
    if (dtype == DType::q6_k) return round_by_scales(group);
    dtype == DType::q4_k || dtype == DType::q5_k ? round_by_lines(group) : round_by_peak(group);
  }

  TL_PORTABLE void round_by_peak(int64_t group) const {
    constexpr int kSize = 32;
    const Group<kSize> x = load<kSize>(group);
    const float peak = extreme(x.at, kSize);
    const float step = dtype == DType::q8_0 ? fabsf(peak) / 127 : peak / -8;
    const float per_step = step != 0 ? 1 / step : 0;
    const float stored = as_half(step);
    store(group, x, [&](float value) {
      return stored *
             (dtype == DType::q8_0 ? roundf(value * per_step) : fminf(truncf(value * per_step + 8.5F), 15) - 8);
    });
  }

  // To 0, 1, 2, 3, 4, 6, 8 or 12 steps, and towards zero from halfway.
  TL_PORTABLE void round_by_exponent(int64_t group) const {
    constexpr int kSize = 32;
    const Group<kSize> x = reinterpret_cast<const Group<kSize>*>(values)[group];
    const float peak = fabsf(extreme(x.at, kSize));
    const float step = ldexpf(1, static_cast<int>(fmaxf(floorf(log2f(peak)), -124)) - 3);
    store(group, x, [&, per_step = 1 / step](float value) {
      const float steps = fabsf(value) * per_step;
      return copysignf(step * (steps > 10 ? 12 : steps > 7 ? 8 : steps > 5 ? 6 : fminf(ceilf(steps - 0.5F), 4)), value);
    });
  }

  TL_PORTABLE void round_by_scales(int64_t group) const {
    constexpr int kSize = 16;
    const Group<kSize> x = load<kSize>(group);
    const float peak = extreme(fits + group / kSize * kSize * 2, kSize, 2);
    const float per_unit = -128 / peak;
    const float step = fabsf(peak) < 1e-15F ? 0 : as_half(1 / per_unit) * level(per_unit * fits[2 * group], -128, 127);
    store(group, x, [&](float value) { return step == 0 ? 0 : step * level(value / step, -32, 31); });
  }

  TL_PORTABLE void round_by_lines(int64_t group) const {
    constexpr int kSize = 32;
    constexpr int kGroups = 8;
    const Group<kSize> x = load<kSize>(group);
    const auto as_stored = [&](int which) {
      float peak = 0;
      for (int i = 0; i < kGroups; ++i) peak = fmaxf(peak, fits[(group / kGroups * kGroups + i) * 2 + which]);
      return peak > 0 ? as_half(peak / 63) * level(63 / peak * fits[2 * group + which], 0, 63) : 0;
    };
    const float step = as_stored(0);
    const float drop = as_stored(1);
    const float top = dtype == DType::q5_k ? 31 : 15;
    store(group, x, [&](float value) { return (step == 0 ? 0 : step * level((value + drop) / step, 0, top)) - drop; });
  }
};

}  // namespace tensorloupe
