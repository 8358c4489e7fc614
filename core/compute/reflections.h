#pragma once

#include <cmath>
#include <cstdint>

#include "core/base/portable.h"

namespace tensorloupe {

// One Householder step toward a tridiagonal matrix. Within a panel of steps the matrix is only read: it stands for
// A − Σ (v wᵀ + w vᵀ), and one product then brings it up to date. A step has two stages, each of independent items:
// the dot products of some rows with x, and then, given x·(Ax), one entry of each new vector.
struct Reflection {
  static constexpr int kPanel = 32;

  TL_PORTABLE int64_t length() const { return size - column - 1; }
  TL_PORTABLE int64_t dot_count() const { return length() + 2 * done + 1; }
  TL_PORTABLE const double* x() const { return columns + column % 2 * size; }
  TL_PORTABLE double* v(int step) const { return vectors + step * size; }
  TL_PORTABLE double* w(int step) const { return vectors + (kPanel + step) * size; }

  // Only the entries after `column` count.
  TL_PORTABLE const double* dot_row(int64_t item) const {
    const auto extra = static_cast<int>(item - length());
    return extra < 0           ? matrix + (column + 1 + item) * size
           : extra == 2 * done ? x()
           : extra % 2 == 0    ? v(extra / 2)
                               : w(extra / 2);
  }

  TL_PORTABLE void set_entry(int64_t item, double x_a_x) const {
    const int64_t next = column + 1;
    const int64_t row = next + item;
    const double* with_vectors = dots + length();
    double ax = dots[item];
    double ax_next = dots[0];
    double a = matrix[next * size + row];
    double a_next = matrix[next * size + next];
    for (int step = 0; step < done; ++step) {
      const double vx = with_vectors[2 * step];
      const double wx = with_vectors[2 * step + 1];
      const double v_row = v(step)[row];
      const double w_row = w(step)[row];
      const double v_next = v(step)[next];
      const double w_next = w(step)[next];
      x_a_x -= 2 * vx * wx;
      ax -= v_row * wx + w_row * vx;
      ax_next -= v_next * wx + w_next * vx;
      a -= v_row * w_next + w_row * v_next;
      a_next -= 2 * v_next * w_next;
    }
    // The reflection is I − τ v vᵀ, with v = x − β e₁. The matrix is scaled, so that less than this is nothing.
    const double squares = with_vectors[2 * done];
    const double head = x()[next];
    const double beta = squares < 1e-80 ? 0 : -copysign(sqrt(squares), head);
    const double tau = beta == 0 ? 0 : 1 / (squares - beta * head);
    const double half = tau * (x_a_x - 2 * beta * ax_next + beta * beta * a_next) / 2;
    const double v_next = head - beta;
    const double w_next = tau * (ax_next - beta * a_next - half * v_next);
    const double v_row = item == 0 ? v_next : x()[row];
    const double w_row = tau * (ax - beta * a - half * v_row);
    v(done)[row] = v(2 * kPanel + done)[row] = v_row;
    w(done)[row] = w_row;
    matrix[column * size + row] = v_row * sqrt(tau);
    const double entry = a - (v_row * w_next + w_row * v_next);
    columns[next % 2 * size + row] = entry;
    if (item != 0) return;
    diagonal[next] = entry;
    beside[column] = beta;
  }

  TL_PORTABLE Reflection following() const {
    Reflection step = *this;
    ++step.column;
    ++step.done;
    return step;
  }

  double* matrix;  // Symmetric, with both halves. A row that is done with holds u, of its reflection I − u uᵀ.
  int64_t size;
  int64_t column;
  int done;         // Steps of this panel.
  double* vectors;  // kPanel rows each of v, w and v again, so that [v; w] and [w; v] are both matrices.
  double* columns;  // This step's x and the next one's.
  double* dots;
  double* diagonal;
  double* beside;
};

}  // namespace tensorloupe
