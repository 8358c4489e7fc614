#include "core/analysis/change_shape.h"

#include <algorithm>

#include "core/compute/picking.h"

namespace tensorloupe {
namespace {

// By a Cholesky factorization with pivoting: the step at which nearly all that is left goes at once.
std::optional<int> low_rank(std::vector<double> gram, int64_t size, int64_t most) {
  const auto at = [&](int64_t row, int64_t column) -> double& { return gram[row * size + column]; };
  const auto trace = [&] {
    double sum = 0;
    for (int64_t i = 0; i < size; ++i) sum += at(i, i);
    return sum;
  };
  const double total = trace();
  double left = total;
  for (int rank = 1; rank <= most && left > 0; ++rank) {
    int64_t pivot = 0;
    for (int64_t i = 1; i < size; ++i) pivot = at(i, i) > at(pivot, pivot) ? i : pivot;
    const std::vector<double> line(gram.begin() + pivot * size, gram.begin() + (pivot + 1) * size);
    for (int64_t row = 0; row < size; ++row) {
      for (int64_t column = 0; column < size; ++column) at(row, column) -= line[row] * (line[column] / line[pivot]);
    }
    const double before = std::exchange(left, trace());
    if (left < 0.1 * before && left < 0.01 * total) return rank;
  }
  return std::nullopt;
}

}  // namespace

ChangeShape::ChangeShape(const Tensor& a, const Tensor& b) {
  const RowSketch before(a);
  RowSketch change(b);
  std::ranges::transform(change.values, before.values, change.values.begin(), std::minus());
  for (int64_t row = 0; row < change.rows; ++row) {
    if (std::ranges::any_of(change.row(row), [](double value) { return value != 0; })) rows.push_back(row);
  }
  constexpr size_t kEnoughRows = 2048;
  const int64_t size = change.width;
  std::vector<double> gram(size * size);
  for (size_t i = 0; i < rows.size(); i += rows.size() / kEnoughRows | 1) {
    const std::span<const double> line = change.row(rows[i]);
    for (int64_t row = 0; row < size; ++row) {
      for (int64_t column = 0; column < size; ++column) gram[row * size + column] += line[row] * line[column];
    }
  }
  rank = low_rank(std::move(gram), size, std::min(size, std::ssize(rows)) / 2);
}

}  // namespace tensorloupe
