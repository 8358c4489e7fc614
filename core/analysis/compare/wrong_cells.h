#pragma once

#include "core/analysis/compare/pattern.h"

// What the searches for a pattern share. Small patches suggest one, and sums over views of all the values decide.
namespace tensorloupe {

// Part of one matrix, on the host.
struct Patch {
  bool holds(int64_t row, int64_t column) const {
    return row >= top && row < bottom && column >= left && column < right;
  }
  float at(int64_t row, int64_t column) const { return values[(row - top) * (right - left) + column - left]; }

  int64_t top, bottom, left, right;
  std::vector<float> values = {};
};

class WrongCells {
 public:
  // Both have two axes or more.
  WrongCells(Tensor first, Tensor second, const Tolerance& tolerance, int64_t worst_position);

  // Of the matrix that holds the worst cell. The bounds are clipped to it.
  Patch patch_of(const Tensor& tensor, const Patch& bounds) const;
  // The wrong cells within the bounds, in row-major order.
  std::vector<std::array<int64_t, 2>> within(const Patch& bounds) const;
  bool is_wrong(double expected, double found) const;
  int64_t count_between(const Layout& of_a, const Layout& of_b) const;
  int64_t total() const;
  // From a sample.
  double share() const;
  // Whether so many cells, if they hold all the wrong ones, are full enough of them and too few for chance.
  bool are_telling(int64_t cells) const;
  // In every matrix.
  Slab box(int64_t top, int64_t bottom, int64_t left, int64_t right) const;

  Tensor a;
  Tensor b;
  int rank;
  int64_t rows;
  int64_t columns;
  Index worst;

 private:
  Tolerance tolerance_;
  mutable std::optional<int64_t> total_;
  mutable std::optional<double> share_;
};

// The values are right, but in other places.
std::optional<Pattern> find_move(const WrongCells& cells, const PairSums& sums);

}  // namespace tensorloupe
