#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "core/compute/codecs.h"
#include "core/compute/statistics.h"

namespace tensorloupe {

// (a - b) · scale, with no digits lost when the two are close.
template <class Value>
TL_PORTABLE double scaled_difference(Value a, Value b, double scale) {
  if constexpr (std::is_integral_v<Value>) {
    const auto x = static_cast<uint64_t>(a);
    const auto y = static_cast<uint64_t>(b);
    return a >= b ? static_cast<double>(x - y) : -static_cast<double>(y - x);
  } else if constexpr (std::is_same_v<Value, float>) {
    return static_cast<double>(a) - b;
  } else {
    return a * scale - b * scale;
  }
}

// Running statistics. Sums are taken about a pivot, the first finite value, so a large mean does not drown a small
// spread. `scale` is a power of two that keeps the squares of extreme f64 values in range; other types ignore it.
template <class Value>
struct Moments {
  // First add() the values, then close(); after that, merge().
  TL_PORTABLE void add(Value value, double scale) {
    if (!is_finite(value)) {
      nan += is_nan(value) ? 1 : 0;
      infinite += is_nan(value) ? 0 : 1;
      return;
    }
    if (finite++ == 0) pivot = value;
    min = value < min ? value : min;
    max = value > max ? value : max;
    zeros += value == 0 ? 1 : 0;
    const double deviation = scaled_difference(value, pivot, scale);
    sum += deviation;
    squares += deviation * deviation;
  }

  // Moves `squares` from about the pivot to about the mean.
  TL_PORTABLE void close() {
    if (finite > 0) squares -= sum * sum / static_cast<double>(finite);
  }

  TL_PORTABLE void merge(const Moments& other, double scale) {
    nan += other.nan;
    infinite += other.infinite;
    if (other.finite == 0) return;
    const auto ours = static_cast<double>(finite);
    const auto theirs = static_cast<double>(other.finite);
    if (finite == 0) pivot = other.pivot;
    const double shift = scaled_difference(other.pivot, pivot, scale);
    const double between = finite == 0 ? 0 : shift + other.sum / theirs - sum / ours;
    squares += other.squares + between * between * (ours * theirs / (ours + theirs));
    sum += other.sum + theirs * shift;
    finite += other.finite;
    zeros += other.zeros;
    min = other.min < min ? other.min : min;
    max = other.max > max ? other.max : max;
  }

  Statistics statistics(DType dtype, double scale) const {
    Statistics result{finite + nan + infinite, nan, infinite, zeros};
    if (finite == 0) return result;
    const auto n = static_cast<double>(finite);
    result.min = element_of(min, dtype);
    result.max = element_of(max, dtype);
    result.mean = min == max ? static_cast<double>(min) : (static_cast<double>(pivot) * scale * n + sum) / n / scale;
    result.mean_rest =
        static_cast<double>(static_cast<long double>(pivot) - result.mean + static_cast<long double>(sum) / n / scale);
    result.deviation = std::sqrt(std::fmax(squares, 0) / n) / scale;
    return result;
  }

  int64_t finite = 0;
  int64_t nan = 0;
  int64_t infinite = 0;
  int64_t zeros = 0;
  double sum = 0;
  double squares = 0;
  Value pivot = 0;
  Value min = std::numeric_limits<Value>::max();
  Value max = std::numeric_limits<Value>::lowest();
  Value padding = 0;  // Spelled out, so that no uninitialized byte is copied from the GPU.
};

}  // namespace tensorloupe
