#pragma once

#include <vector>

#include "core/compute/codecs.h"
#include "core/compute/walk.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

// The size of one row's or column's values. Everything is exact, so the back ends agree to the bit.
struct LineSums {
  TL_PORTABLE void add(double value) {
    const double magnitude = fabs(value);
    const bool counts = magnitude > 0 && is_finite(value);
    // The upper bits of a float are its logarithm, to within 6% of the value.
    logarithms += counts ? static_cast<int64_t>(reinterpret_bits<uint64_t>(magnitude) >> 40) : 0;
    nonzero += counts ? 1 : 0;
    zeros += magnitude == 0 ? 1 : 0;
    peak = counts && magnitude > peak ? magnitude : peak;
  }

  TL_PORTABLE void merge(const LineSums& other) {
    logarithms += other.logarithms;
    nonzero += other.nonzero;
    zeros += other.zeros;
    peak = other.peak > peak ? other.peak : peak;
  }

  // log2 of the geometric mean of the magnitudes that `nonzero` counts. A few spikes hardly move it.
  double level() const { return static_cast<double>(logarithms) / static_cast<double>(nonzero) / 4096 - 1023; }

  int64_t logarithms = 0;
  int64_t nonzero = 0;  // And finite.
  int64_t zeros = 0;
  double peak = 0;  // The largest finite magnitude.
};

// A call of sum_lines() as kernels run it.
struct LineWalk {
  bool lies_along_memory() const { return std::abs(along.strides[0]) <= std::abs(across.strides[0]); }

  Walk across;  // From line to line.
  Walk along;
};

// One for each index of `axis`, over all the other axes.
std::vector<LineSums> sum_lines(const Tensor& tensor, int axis);

}  // namespace tensorloupe
