#include "core/derive/eigenvectors.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/base/portable.h"
#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/cpu/vector_clones.h"

// The implicit QL method. Its rotations act on each row of the basis alone, so they are collected, and then each core
// takes a strip of rows through them. Unlike inverse iteration, it needs no care where eigenvalues are equal.
namespace tensorloupe {
namespace {

constexpr int kStripRows = 32;
struct alignas(64) StripColumn : std::array<double, kStripRows> {};

// Of one column and the next.
struct Rotation {
  double cosine;
  double sine;
  int64_t column;
};

TL_VECTOR_CLONES void reflect_strip(const double* reflections, int64_t size, StripColumn* strip) {
  for (int64_t step = 0; step + 1 < size; ++step) {
    const double* u = reflections + step * size;
    StripColumn dots{};
    for (int64_t column = step + 1; column < size; ++column) {
#pragma GCC unroll 32
      for (int i = 0; i < kStripRows; ++i) dots[i] += strip[column][i] * u[column];
    }
    for (int64_t column = step + 1; column < size; ++column) {
      const double entry = u[column];
#pragma GCC unroll 32
      for (int i = 0; i < kStripRows; ++i) strip[column][i] -= dots[i] * entry;
    }
  }
}

TL_VECTOR_CLONES void rotate_strip(std::span<const Rotation> rotations, StripColumn* strip) {
  for (const auto [cosine, sine, column] : rotations) {
    StripColumn* pair = strip + column;
#pragma GCC unroll 32
    for (int i = 0; i < kStripRows; ++i) {
      const double first = pair[0][i];
      const double second = pair[1][i];
      pair[0][i] = cosine * first - sine * second;
      pair[1][i] = sine * first + cosine * second;
    }
  }
}

// Chases a bulge from `last` up to `first`, with Wilkinson's shift.
void sweep(std::span<double> diagonal, std::span<double> beside, int64_t first, int64_t last,
           std::vector<Rotation>& rotations) {
  const double gap = (diagonal[first + 1] - diagonal[first]) / 2;
  const double shift =
      diagonal[first] - beside[first] * beside[first] / (gap + std::copysign(std::hypot(gap, beside[first]), gap));
  double kept = diagonal[last] - shift;
  double bulge = beside[last - 1];
  for (int64_t i = last - 1; i >= first; --i) {
    const double length = std::hypot(kept, bulge);
    const double c = length == 0 ? 1 : kept / length;
    const double s = length == 0 ? 0 : bulge / length;
    if (i + 1 < last) beside[i + 1] = length;
    const double upper = diagonal[i];
    const double lower = diagonal[i + 1];
    const double moved = s * (s * (upper - lower) + 2 * c * beside[i]);
    diagonal[i] = upper - moved;
    diagonal[i + 1] = lower + moved;
    kept = beside[i] = c * s * (upper - lower) + (c * c - s * s) * beside[i];
    if (i > first) {
      bulge = s * beside[i - 1];
      beside[i - 1] *= c;
    }
    rotations.push_back({c, s, i});
  }
}

}  // namespace

void find_eigenvectors(const double* reflections, std::span<double> diagonal, std::span<double> beside,
                       float* vectors) {
  const int64_t size = std::ssize(diagonal);
  const int64_t strips = divide_up(size, kStripRows);
  std::vector<StripColumn> basis(strips * size);
  for (int64_t row = 0; row < size; ++row) basis[row / kStripRows * size + row][row % kStripRows] = 1;
  {
    const ProgressScope scope(0, 1, 3);
    cpu::parallel_for(strips, 1,
                      [&](int64_t strip, int64_t) { reflect_strip(reflections, size, &basis[strip * size]); });
  }

  constexpr size_t kRotationsAtOnce = size_t{1} << 19;
  const double negligible = 0x1p-53 * std::max(std::ranges::max(diagonal), 0.0);
  std::vector<Rotation> rotations;
  int64_t sweeps = 0;
  for (int64_t first = 0; first < size;) {
    int64_t last = first;
    while (last + 1 < size && std::abs(beside[last]) > negligible) ++last;
    if (last == first) {
      ++first;
    } else {
      if (++sweeps > 100 * size) fail("its singular vectors do not converge");
      sweep(diagonal, beside, first, last, rotations);
    }
    if (rotations.size() < kRotationsAtOnce && first < size) continue;
    const ProgressScope scope(size + 2 * first, 0, 3 * size);
    cpu::parallel_for(strips, 1, [&](int64_t strip, int64_t) { rotate_strip(rotations, &basis[strip * size]); });
    rotations.clear();
  }

  std::vector<int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t column) { return diagonal[column]; });
  for (const int64_t column : order) {
    for (int64_t row = 0; row < size; ++row)
      *vectors++ = static_cast<float>(basis[row / kStripRows * size + column][row % kStripRows]);
  }
}

}  // namespace tensorloupe
