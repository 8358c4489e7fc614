#include "core/analysis/compare/change_shape.h"

#include <algorithm>

#include "core/compute/picking.h"
#include "core/derive/linear_algebra.h"

namespace tensorloupe {

ChangeShape::ChangeShape(const Tensor& a, const Tensor& b) {
  const RowSketch before(a);
  RowSketch change(b);
  std::ranges::transform(change.values, before.values, change.values.begin(), std::minus());
  for (int64_t row = 0; row < change.rows; ++row) {
    if (std::ranges::any_of(change.row(row), [](double value) { return value != 0; })) rows.push_back(row);
  }
  constexpr size_t kEnoughRows = 2048;
  std::vector<double> sample;
  for (size_t i = 0; i < rows.size(); i += rows.size() / kEnoughRows | 1)
    std::ranges::copy(change.row(rows[i]), std::back_inserter(sample));
  rank = numerical_rank(sample, change.width, std::min(change.width, std::ssize(rows)) / 2);
}

}  // namespace tensorloupe
