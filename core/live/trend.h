#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/compute/statistics.h"

namespace tensorloupe {

// A tensor's statistics through a whole run, in bounded memory.
class Trend {
 public:
  enum class Measure : uint8_t { rms, mean, deviation, peak, zeros };
  static constexpr size_t kMeasures = 5;
  static constexpr size_t kMostSpans = 256;

  // Neighbouring samples merge as the run grows, keeping their extremes, so that no spike or NaN is lost.
  struct Span {
    int64_t first_step;
    int64_t last_step;
    std::array<double, kMeasures> low;  // Above `high` if no value was finite.
    std::array<double, kMeasures> high;
    bool has_nonfinite;
    int64_t samples;
  };

  // NaN if no value is finite. Zeros are a share of all the values.
  static double measured(const Statistics& statistics, Measure measure);

  void add(int64_t step, const Statistics& statistics);
  void add(int64_t step, double scalar);
  std::span<const Span> spans() const { return spans_; }
  std::optional<int64_t> first_nonfinite_step() const { return first_nonfinite_step_; }

 private:
  std::vector<Span> spans_;
  int64_t samples_per_span_ = 1;
  std::optional<int64_t> first_nonfinite_step_;
};

}  // namespace tensorloupe
