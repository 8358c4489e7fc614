#pragma once

#include <cmath>
#include <cstdint>

#include "core/base/portable.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

// As in numpy.allclose: |b - a| ≤ absolute + relative · |a|.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

// What one pass over two tensors tells, with d = b - a. Sums cover the places where both are finite, and are of values
// times `scale`. Of equally bad places, the first in row-major order is kept.
struct PairSums {
  static constexpr int64_t kNowhere = INT64_MAX;

  // `position()` is called only when it is needed.
  template <class Position>
  TL_PORTABLE void add(double a, double b, const Tolerance& tolerance, const Position& position) {
    if (!std::isfinite(a) || !std::isfinite(b)) {
      if (a == b || (std::isnan(a) && std::isnan(b))) return;
      ++differing;
      ++beyond_tolerance;
      ++nonfinite;
      const int64_t here = position();
      first_nonfinite = here < first_nonfinite ? here : first_nonfinite;
      return;
    }
    const double error = fabs(b - a);
    ++finite;
    differing += error > 0 ? 1 : 0;
    beyond_tolerance += error > tolerance.absolute + tolerance.relative * fabs(a) ? 1 : 0;
    flushed += b == 0 && a != 0 ? 1 : 0;
    if (error >= largest_error && error > 0) note_error(error, position());
    const double larger = fabs(a) > fabs(b) ? fabs(a) : fabs(b);
    peak = larger > peak ? larger : peak;
    a *= scale;
    b *= scale;
    const double d = b - a;
    sum_a += a;
    sum_d += d;
    aa += a * a;
    bb += b * b;
    ad += a * d;
    dd += d * d;
  }

  TL_PORTABLE void note_error(double error, int64_t position) {
    if (error < largest_error || (error == largest_error && position > worst)) return;
    largest_error = error;
    worst = position;
  }

  TL_PORTABLE void merge(const PairSums& other) {
    finite += other.finite;
    differing += other.differing;
    beyond_tolerance += other.beyond_tolerance;
    nonfinite += other.nonfinite;
    flushed += other.flushed;
    first_nonfinite = other.first_nonfinite < first_nonfinite ? other.first_nonfinite : first_nonfinite;
    note_error(other.largest_error, other.worst);
    peak = other.peak > peak ? other.peak : peak;
    sum_a += other.sum_a;
    sum_d += other.sum_d;
    aa += other.aa;
    bb += other.bb;
    ad += other.ad;
    dd += other.dd;
  }

  // ‖b - a‖ / ‖a‖. Infinite if only a is zero.
  double relative_error() const { return dd == 0 ? 0 : std::sqrt(dd) / std::sqrt(aa); }
  // NaN if just one of them is zero.
  double cosine() const;
  // The place to look at first. kNowhere if the two are the same.
  int64_t telling_position() const { return nonfinite > 0 ? first_nonfinite : worst; }

  double scale = 1;  // A power of two that keeps the squares of extreme f64 values in range.
  int64_t finite = 0;
  int64_t differing = 0;
  int64_t beyond_tolerance = 0;
  int64_t nonfinite = 0;  // They differ, and one or both are NaN or infinite.
  int64_t flushed = 0;    // Zero in b alone.
  int64_t first_nonfinite = kNowhere;
  int64_t worst = kNowhere;
  double largest_error = 0;
  double peak = 0;
  double sum_a = 0;
  double sum_d = 0;
  double aa = 0;
  double bb = 0;
  double ad = 0;
  double dd = 0;
};

struct Slab;
// Adds the sums of one slab of tensors that have this shape.
void merge_slab(PairSums& total, PairSums part, const Slab& slab, const Shape& shape);

// The shapes must agree; types, layouts and devices need not. The parts of a complex number count as two values.
PairSums sum_pair(const Tensor& a, const Tensor& b, const Tolerance& tolerance = {});

}  // namespace tensorloupe
