#include "core/derive/linear_algebra.h"

#include <Eigen/Core>
#include <utility>

namespace tensorloupe {

std::optional<int> numerical_rank(std::span<const double> values, int64_t columns, int64_t most) {
  if (values.empty()) return std::nullopt;
  const Eigen::Map<const Eigen::MatrixXd> transposed(values.data(), columns, std::ssize(values) / columns);
  Eigen::MatrixXd gram = transposed.lazyProduct(transposed.transpose());
  const double total = gram.trace();
  double left = total;
  // A Cholesky factorization with pivoting, a step at a time.
  for (int rank = 1; rank <= most && left > 0; ++rank) {
    Eigen::Index pivot = 0;
    const double largest = gram.diagonal().maxCoeff(&pivot);
    const Eigen::VectorXd line = gram.col(pivot);
    gram.noalias() -= line * (line / largest).transpose();
    const double before = std::exchange(left, gram.trace());
    if (left < 0.1 * before && left < 0.01 * total) return rank;
  }
  return std::nullopt;
}

}  // namespace tensorloupe
