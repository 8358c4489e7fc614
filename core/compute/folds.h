#pragma once

#include <cstdint>

#include "tensorloupe/tensor.h"

namespace tensorloupe {

struct Slab;

// Sums are made in f64, or for an i64 result in i64. A NaN is both the least and the greatest.
enum class Fold : uint8_t { sum, norm, variance, least, greatest };

struct AxesFold {
  Fold fold;
  int first_axis = 0;  // The axes from this one to just before the next are folded.
  int end_axis = 0;
  double divisor = 1;        // Of a sum or a variance.
  bool gives_place = false;  // Of the first extreme, in row-major order, rather than its value.
};

// `input` may have any real type, and be streamed. `out` is row-major over the other axes, and f32, f64 or i64.
void fold_axes(const AxesFold& request, const Tensor& input, const Tensor& out);
// The part of the input that one box of the output comes from.
Layout lines_behind(const AxesFold& request, const Layout& input, Slab box);

}  // namespace tensorloupe
