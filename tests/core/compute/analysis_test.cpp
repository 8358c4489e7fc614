#include "core/analysis/compare/difference.h"
#include "core/analysis/compare/explain.h"
#include "core/compute/line_sums.h"
#include "core/compute/pair_sums.h"
#include "core/compute/picking.h"
#include "core/store/tensor_cache.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

class AnalysisKernels : public OnEachBackend {
 protected:
  // Of any real type, through any view. Some are long enough to span blocks and warps.
  Tensor any_tensor(Random& random) const {
    Shape shape = random.shape(3, 12);
    if (shape.empty() || random.between(0, 3) == 0) shape = {random.between(1, 3000), random.between(1, 40)};
    const Tensor whole = random_tensor(device(), any_type(random), shape, random, true);
    return viewed(whole, random.view(shape));
  }
};

TEST_P(AnalysisKernels, PairSumsMatchALoop) {
  Random random(1);
  for (int round = 0; round < 60; ++round) {
    const Tensor a = any_tensor(random);
    const Shape reversed(a.layout.shape.rbegin(), a.layout.shape.rend());
    Tensor b = random_tensor(device(), any_type(random), reversed, random, true);
    b.layout = b.layout.transposed();
    const std::vector<double> from_a = values_of(a);
    const std::vector<double> from_b = values_of(b);
    PairSums expected;
    for (int64_t i = std::ssize(from_a) - 1; i >= 0; --i) {
      const double x = from_a[i];
      const double y = from_b[i];
      if (x == y || (std::isnan(x) && std::isnan(y))) continue;
      ++expected.differing;
      if (!std::isfinite(x) || !std::isfinite(y)) {
        expected.first_nonfinite = i;
        continue;
      }
      expected.dd += (y - x) * (y - x);
      expected.flushed += y == 0 ? 1 : 0;
      if (std::abs(y - x) >= expected.largest_error)
        std::tie(expected.largest_error, expected.worst) = std::pair(std::abs(y - x), i);
    }
    const PairSums sums = sum_pair(a, b);
    EXPECT_EQ(std::tie(sums.differing, sums.flushed, sums.worst, sums.first_nonfinite, sums.largest_error),
              std::tie(expected.differing, expected.flushed, expected.worst, expected.first_nonfinite,
                       expected.largest_error));
    EXPECT_TRUE(is_close(sums.dd, expected.dd, 1e-10 * expected.dd));
  }
}

TEST_P(AnalysisKernels, LineSumsMatchALoop) {
  Random random(2);
  for (int round = 0; round < 60; ++round) {
    const Tensor tensor = any_tensor(random);
    const std::vector<double> values = values_of(tensor);
    const auto axis = static_cast<int>(random.between(0, tensor.layout.rank() - 1));
    std::vector<LineSums> expected(tensor.layout.shape[axis]);
    std::vector<double> logarithms(expected.size());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const int64_t line = unravel(i, tensor.layout.shape)[axis];
      expected[line].zeros += values[i] == 0 ? 1 : 0;
      if (values[i] == 0 || !std::isfinite(values[i])) continue;
      ++expected[line].nonzero;
      expected[line].peak = std::max(expected[line].peak, std::abs(values[i]));
      logarithms[line] += std::log2(std::abs(values[i]));
    }
    const std::vector<LineSums> sums = sum_lines(tensor, axis);
    for (size_t line = 0; line < sums.size(); ++line) {
      const LineSums& sum = sums[line];
      ASSERT_EQ(std::tie(sum.zeros, sum.nonzero, sum.peak),
                std::tie(expected[line].zeros, expected[line].nonzero, expected[line].peak));
      ASSERT_TRUE(is_close(sum.level(), logarithms[line] / static_cast<double>(sum.nonzero), 0.087));
    }
  }
}

TEST_P(AnalysisKernels, MatchesComeInRowMajorOrder) {
  Random random(3);
  for (int round = 0; round < 40; ++round) {
    const Tensor tensor = any_tensor(random);
    const std::vector<double> values = values_of(tensor);
    std::vector<int64_t> expected;
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (std::isfinite(values[i]) && std::abs(values[i]) >= 8) expected.push_back(i);
    }
    const Matches matches = find_matches(tensor, {ValueTest::For::finite_from, 8}, 30);
    EXPECT_EQ(matches.count, std::ssize(expected));
    expected.resize(std::min<size_t>(expected.size(), 30));
    EXPECT_EQ(matches.first_positions, expected);
  }
}

TEST_P(AnalysisKernels, AnAlignmentWorksBothWaysAndLeavesNoDifference) {
  Random random(4);
  const Tensor a = random_tensor(device(), DType::bf16, {24, 40}, random, true);
  std::vector<int64_t> order(24);
  for (int64_t row = 0; row < 24; ++row) order[row] = (row * 7 + 3) % 24;
  Tensor b = reordered(a, 0, order);
  b.layout = b.layout.transposed();
  const Explanation explanation = explain(a, b);
  ASSERT_EQ(explanation.verdict, Verdict::transposed);

  const auto lazy = [](const Tensor& tensor) {
    return LazyTensor{LazyStorage::held(tensor.storage), tensor.dtype, tensor.layout};
  };
  TensorCache cache(device());
  const std::vector<double> zeros(a.layout.count());
  EXPECT_EQ(values_of(cache.open(lazy_difference(lazy(a), b_arranged_as_a(lazy(b), explanation.alignment)),
                                 TensorCache::Use::whole)),
            zeros);
  EXPECT_EQ(values_of(cache.open(lazy_difference(a_arranged_as_b(lazy(a), explanation.alignment), lazy(b)),
                                 TensorCache::Use::whole)),
            zeros);
}

RUN_ON_EACH_BACKEND(AnalysisKernels);

}  // namespace
}  // namespace tensorloupe::test
