#pragma once

#include <cmath>
#include <cstdint>

#include "core/base/portable.h"

namespace tensorloupe {

// Consecutive doubles get consecutive keys.
TL_PORTABLE uint64_t order_key(double value) {
  const auto bits = reinterpret_bits<uint64_t>(value + 0.0);
  return (bits >> 63) != 0 ? ~bits : bits | (uint64_t{1} << 63);
}

// Sorts finite values into slots: 0 is below `low`, 1 to `bins` span the range with both its ends, and the last is
// above.
struct Binning {
  static constexpr int kMostBins = 4096;

  static Binning even(double low, double high, int bins);
  // Bins that hold equally many doubles. A few rounds of these isolate any value, however far off the outliers.
  static Binning by_key(double low, double high);

  TL_PORTABLE int slot(double value) const {
    if (of_magnitude) value = fabs(value);
    if (value < low) return 0;
    if (value > high) return bins + 1;
    const int bin = key_shift >= 0 ? static_cast<int>((order_key(value) - order_key(low)) >> key_shift)
                                   : static_cast<int>((value * prescale - low * prescale) * bins_per_unit);
    return bin < bins ? bin + 1 : bins;
  }

  // Where bin number `bin`, from 0, begins.
  double edge(int bin) const;

  double low = 0;
  double high = 0;
  int bins = 1;
  bool of_magnitude = false;
  int key_shift = -1;
  double prescale = 1;  // A power of two that keeps high - low in range.
  double bins_per_unit = 0;

  // Values strictly between these are of no interest, and may all be counted as if they were midway.
  float dull_low = 0;
  float dull_high = 0;
};

}  // namespace tensorloupe
