#include "core/live/trend.h"

#include "tests/support/backends.h"

namespace tensorloupe::test {
namespace {

TEST(Trend, ALongRunKeepsEachSpikeAndNanAtItsStep) {
  Random random(1);
  Trend trend;
  std::vector<double> peaks;
  for (int64_t step = 0; step < 3000; ++step) {
    peaks.push_back(step == 1234 ? 1e9 : std::abs(random.normal()));
    trend.add(step, compute_statistics(tensor_of(Device::cpu, DType::f64, {-peaks.back(), step == 77 ? kNaN : 0})));
  }
  EXPECT_LE(trend.spans().size(), Trend::kMostSpans);
  EXPECT_EQ(trend.first_nonfinite_step(), 77);
  int64_t next = 0;
  for (const Trend::Span& span : trend.spans()) {
    ASSERT_EQ(span.first_step, std::exchange(next, span.last_step + 1));
    const auto [low, high] = std::ranges::minmax(std::span(peaks).subspan(span.first_step, next - span.first_step));
    EXPECT_EQ(span.low[static_cast<size_t>(Trend::Measure::peak)], low);
    EXPECT_EQ(span.high[static_cast<size_t>(Trend::Measure::peak)], high);
    EXPECT_EQ(span.has_nonfinite, span.first_step <= 77 && 77 < next);
  }
  EXPECT_EQ(next, 3000);
}

}  // namespace
}  // namespace tensorloupe::test
