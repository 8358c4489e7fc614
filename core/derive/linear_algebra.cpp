#include "core/derive/linear_algebra.h"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>

namespace tensorloupe {

std::vector<double> singular_values(std::span<const double> values, int64_t columns) {
  if (values.empty()) return {};
  Eigen::MatrixXd wide = Eigen::Map<const Eigen::MatrixXd>(values.data(), columns, std::ssize(values) / columns);
  if (wide.rows() > wide.cols()) wide.transposeInPlace();
  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(wide.rows(), wide.rows());
  gram.selfadjointView<Eigen::Lower>().rankUpdate(wide);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(gram, Eigen::EigenvaluesOnly);
  std::vector<double> result;
  result.reserve(gram.rows());
  for (const double square : solver.eigenvalues().reverse()) result.push_back(std::sqrt(std::max(square, 0.0)));
  return result;
}

}  // namespace tensorloupe
