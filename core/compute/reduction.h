#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "core/compute/bins.h"
#include "core/compute/codecs.h"
#include "core/compute/walk.h"
#include "tensorloupe/tensor_wrap.h"

namespace tensorloupe {

// A call of summarize() as kernels run it. `inner` is the axis that lies along memory, be it rows or columns.
struct Reduction {
  struct Axis {
    Walk walk;
    Bins bins;
  };

  bool needs_sum() const { return summary == Summary::mean || summary == Summary::rms; }

  Axis outer;
  Axis inner;
  Summary summary;
  StridedWrap<double, 2> cells;  // [outer, inner]
};

// A sum of values or of their squares. f64 holds any such sum of narrower values.
template <class Real>
struct PowerSum {
  TL_PORTABLE void add(double value, bool square) { total += square ? value * value : value; }
  TL_PORTABLE void merge(const PowerSum& other) { total += other.total; }
  TL_PORTABLE double mean(double count, bool square) const { return square ? sqrt(total / count) : total / count; }

  double total = 0;
};

// Huge and tiny f64 values are scaled and summed apart, so that nothing overflows or vanishes.
template <>
struct PowerSum<double> {
  TL_PORTABLE void add(double value, bool square) {
    if (fabs(value) > 0x1p300) {
      huge.add(value * 0x1p-600, square);
    } else if (fabs(value) < 0x1p-300) {
      tiny.add(value * 0x1p600, square);
    } else {
      middling.add(value, square);
    }
  }

  TL_PORTABLE void merge(const PowerSum& other) {
    huge.merge(other.huge);
    middling.merge(other.middling);
    tiny.merge(other.tiny);
  }

  TL_PORTABLE double mean(double count, bool square) const {
    const double a = huge.mean(count, square) * 0x1p600;
    const double b = middling.mean(count, square);
    const double c = tiny.mean(count, square) * 0x1p-600;
    return square ? hypot(hypot(a, b), c) : a + b + c;
  }

  PowerSum<float> huge;
  PowerSum<float> middling;
  PowerSum<float> tiny;
};

// What is known of one cell so far. A NaN sticks in `high`.
template <class Value>
struct Cell {
  using Real = std::conditional_t<std::is_same_v<Value, float>, float, double>;

  TL_PORTABLE void widen(Real least, Real greatest) {
    low = least < low ? least : low;
    high = greatest > high || is_nan(greatest) ? greatest : high;
  }

  template <bool kWithSum>
  TL_PORTABLE void add(Value value, Summary summary) {
    const auto real = static_cast<Real>(value);
    widen(real, real);
    if constexpr (kWithSum) sum.add(real, summary == Summary::rms);
  }

  TL_PORTABLE void merge(const Cell& other) {
    widen(other.low, other.high);
    sum.merge(other.sum);
  }

  TL_PORTABLE double result(Summary summary, int64_t count) const {
    if (is_nan(high) || high == std::numeric_limits<Real>::infinity()) return high;
    if (!is_finite(low)) return low;
    switch (summary) {
      case Summary::extreme:
        return -low > high ? low : high;
      case Summary::min:
        return low;
      case Summary::max:
        return high;
      default:
        return sum.mean(static_cast<double>(count), summary == Summary::rms);
    }
  }

  Real low = std::numeric_limits<Real>::infinity();
  Real high = -std::numeric_limits<Real>::infinity();
  PowerSum<Real> sum;
};

}  // namespace tensorloupe
