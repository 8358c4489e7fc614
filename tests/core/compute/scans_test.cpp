#include "core/compute/distribution.h"
#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

class Scans : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Scans);

void expect_naive_statistics(const Tensor& tensor) {
  std::vector<double> values = values_of(tensor);
  const Statistics actual = compute_statistics(tensor);
  EXPECT_EQ(actual.count, std::ssize(values));
  EXPECT_EQ(actual.zeros, std::ranges::count(values, 0.0));
  EXPECT_EQ(actual.nan, std::erase_if(values, [](double value) { return std::isnan(value); }));
  EXPECT_EQ(actual.infinite, std::erase_if(values, [](double value) { return std::isinf(value); }));
  if (values.empty()) return;
  const auto n = static_cast<long double>(values.size());
  const long double mean = std::accumulate(values.begin(), values.end(), 0.0L) / n;
  long double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const auto deviation = static_cast<double>(std::sqrt(squares / n));
  EXPECT_EQ(actual.min.value(), std::ranges::min(values));
  EXPECT_EQ(actual.max.value(), std::ranges::max(values));
  EXPECT_TRUE(is_close(actual.mean, static_cast<double>(mean), 1e-12 * deviation + 1e-15 * std::abs(actual.mean)));
  EXPECT_TRUE(is_close(actual.deviation, deviation, 1e-9 * deviation));
}

TEST_P(Scans, StatisticsOfEveryTypeAndView) {
  Random random(3);
  for (const DTypeInfo& type : all_dtypes()) {
    for (int trial = 0; trial < 8; ++trial) {
      const Shape shape = trial == 0 ? Shape{3, 100'003} : random.shape(4, 14);
      const Tensor tensor = random_tensor(device(), type.dtype, shape, random, trial % 2 == 1);
      const View view = trial == 0 ? parse_view(".flatten()[3:]", shape) : random.view(shape);
      SCOPED_TRACE(std::string(type.name) + " " + shape_text(shape) + view.text());
      expect_naive_statistics(viewed(tensor, view));
    }
  }
}

TEST_P(Scans, StatisticsSurviveExtremeMagnitudesAndOffsets) {
  Random random(4);
  for (const auto& [dtype, offset, scale] : {std::tuple(DType::f64, 0.0, 3e307),
                                             {DType::f64, 0.0, 1e-300},
                                             {DType::f64, 1e9, 1e-4},
                                             {DType::f32, 0.0, 5e37},
                                             {DType::f32, 0.0, 1e-42},
                                             {DType::f32, 1e6, 1.0}}) {
    std::vector<double> values(20'000);
    for (double& value : values) value = offset + scale * random.normal();
    SCOPED_TRACE(scale);
    expect_naive_statistics(tensor_of(device(), dtype, values));
  }
}

TEST_P(Scans, SixtyFourBitIntegersStayExact) {
  constexpr uint64_t kBase = ~uint64_t{0} - 2;
  const Tensor tensor = generated(device(), DType::u64, {3}, [](int64_t i) { return Element{DType::u64, kBase + i}; });
  const Statistics statistics = compute_statistics(tensor);
  EXPECT_EQ(statistics.min.bits, kBase);
  EXPECT_EQ(statistics.max.bits, kBase + 2);
  EXPECT_DOUBLE_EQ(statistics.deviation, std::sqrt(2.0 / 3));
  EXPECT_EQ(find_element(tensor, {Search::For::value, statistics.max}), Index{2});
}

TEST_P(Scans, AConstantHasNoSpread) {
  const Statistics statistics = compute_statistics(tensor_of(device(), DType::f64, std::vector(9999, 0.1)));
  EXPECT_EQ(statistics.mean, 0.1);
  EXPECT_EQ(statistics.deviation, 0);
}

TEST_P(Scans, HistogramCountsEveryFiniteValue) {
  Random random(5);
  for (const DTypeInfo& type : all_dtypes()) {
    const Shape shape{150, 70};
    const Tensor tensor = viewed(random_tensor(device(), type.dtype, shape, random, true), random.view(shape));
    std::vector<int64_t> slots(18);
    for (const double value : values_of(tensor)) {
      if (std::isfinite(value)) ++slots[value < 0 ? 0 : value > 8 ? 17 : std::min(static_cast<int>(value * 2), 15) + 1];
    }
    Histogram histogram = compute_histogram(tensor, Binning::even(0, 8, 16));
    histogram.counts.insert(histogram.counts.begin(), histogram.below);
    histogram.counts.push_back(histogram.above);
    EXPECT_EQ(histogram.counts, slots) << type.name;
  }
}

TEST_P(Scans, TrimmedRangeIgnoresOutliersOfAnySize) {
  Random random(6);
  for (const double outlier : {5.0, 1e4, 1e30, 1.7e308}) {
    std::vector<double> values(5000);
    for (double& value : values) value = random.normal();
    values[7] = outlier;
    values[8] = -outlier;
    const Tensor tensor = tensor_of(device(), DType::f64, values);
    const Interval range = Distribution(tensor).trimmed_range(50);
    std::ranges::sort(values);
    EXPECT_NEAR(range.low, values[50], 0.05) << outlier;
    EXPECT_NEAR(range.high, values[4949], 0.05) << outlier;
  }
}

TEST_P(Scans, TrimmedRangeOfSparseValuesIsAPoint) {
  std::vector<double> values(5000);
  values[1] = 3;
  values[2] = -0.7;
  const Tensor tensor = tensor_of(device(), DType::f32, values);
  EXPECT_EQ(Distribution(tensor).trimmed_range(5), Interval());
}

TEST_P(Scans, SearchFollowsIndexOrderAndWraps) {
  Random random(7);
  int found = 0;
  for (int trial = 0; trial < 40; ++trial) {
    const Shape shape{12, 30, 9};
    const Tensor tensor = viewed(random_tensor(device(), DType::f16, shape, random, true), random.view(shape));
    const std::vector<double> values = values_of(tensor);
    const int64_t count = std::ssize(values);
    const Search search{trial % 2 == 0 ? Search::For::nan : Search::For::infinity, {}, random.between(0, count)};
    std::optional<Index> expected;
    for (int64_t i = search.from; i < search.from + count && !expected; ++i) {
      const double value = values[i % count];
      if (trial % 2 == 0 ? std::isnan(value) : std::isinf(value)) expected = unravel(i % count, tensor.layout.shape);
    }
    found += expected ? 1 : 0;
    EXPECT_EQ(find_element(tensor, search), expected);
  }
  EXPECT_GT(found, 20);
}

}  // namespace
}  // namespace tensorloupe::test
