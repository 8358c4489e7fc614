#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/base/portable.h"

namespace tensorloupe {

// An index into a palette: a gradient, then three colours of their own.
using Shade = uint16_t;
inline constexpr int kGradientShades = 1023;  // Odd, so that zero has the exact middle.
inline constexpr Shade kNanShade = kGradientShades;
inline constexpr Shade kPositiveInfinityShade = kGradientShades + 1;
inline constexpr Shade kNegativeInfinityShade = kGradientShades + 2;
inline constexpr int kShades = kGradientShades + 3;

// From values to shades, in f64. The window, figures, thumbnails and the terminal all go through this one function.
struct ColorScale {
  // The axis along which the colours are evenly spaced.
  TL_PORTABLE double warped(double value) const {
    return log_knee > 0 ? copysign(log(fabs(value) / 2 + log_knee / 2) - log(log_knee / 2), value) : value;
  }

  // 0 at `from`, 1 at `to`.
  TL_PORTABLE double fraction(double value, double from, double to) const {
    const double a = warped(from);
    const double b = warped(to);
    const double half = fabs(a) > 1 || fabs(b) > 1 ? 0.5 : 1;  // b - a could overflow.
    return a == b ? 0.5 : (warped(value) * half - a * half) / (b * half - a * half);
  }

  // Fits any `t` into 0 to 1, leaving the given room for what lies outside.
  TL_PORTABLE static double squeezed(double t, double below, double above) {
    if (t < 0) return below / (1 - t);
    return t <= 1 ? below + t * (1 - below - above) : 1 - above / t;
  }

  // How far from the middle of a centred gradient, from 0 to 1.
  TL_PORTABLE double strength(double magnitude, double limit, double room) const {
    const double at_quiet = quiet > 0 ? std::min(quiet / limit / 2, 0.12) : 0;
    if (magnitude < quiet) return at_quiet * magnitude / quiet;
    return squeezed(fraction(magnitude, quiet, limit), at_quiet, room);
  }

  TL_PORTABLE Shade shade(double value) const {
    if (std::isnan(value)) return kNanShade;
    if (std::isinf(value)) return value > 0 ? kPositiveInfinityShade : kNegativeInfinityShade;
    double t = 0;
    if (!centred) {
      t = squeezed(fraction(value, low, high), room_below, room_above);
    } else {
      const bool is_below = value < 0;
      const double away = strength(fabs(value), is_below ? -low : high, is_below ? room_below : room_above);
      t = 0.5 + copysign(away / 2, value);
    }
    return static_cast<Shade>(static_cast<int>(rint(t * (kGradientShades - 1))));
  }

  bool operator==(const ColorScale&) const = default;

  double low = 0;
  double high = 1;
  bool centred = false;  // Zero takes the middle of the gradient. Needs low < 0 < high.
  double quiet = 0;      // If centred, magnitudes up to this stay faint.
  // The share of the gradient kept for values past each end of the range, so that a spike outshines them all.
  double room_below = 0;
  double room_above = 0;
  double log_knee = 0;  // If positive, the scale is logarithmic beyond this magnitude.
};

}  // namespace tensorloupe
