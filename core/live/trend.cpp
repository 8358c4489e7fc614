#include "core/live/trend.h"

#include <algorithm>
#include <cmath>

#include "core/tensor/encoding.h"

namespace tensorloupe {
namespace {

void merge(Trend::Span& span, const Trend::Span& later) {
  span.last_step = later.last_step;
  for (size_t i = 0; i < Trend::kMeasures; ++i) {
    span.low[i] = std::min(span.low[i], later.low[i]);
    span.high[i] = std::max(span.high[i], later.high[i]);
  }
  span.has_nonfinite = span.has_nonfinite || later.has_nonfinite;
  span.samples += later.samples;
}

}  // namespace

double Trend::measured(const Statistics& statistics, Measure measure) {
  if (statistics.finite() == 0) return std::nan("");
  const double peak = std::max(std::abs(statistics.min.value()), std::abs(statistics.max.value()));
  return std::array{std::hypot(statistics.mean, statistics.deviation), statistics.mean, statistics.deviation, peak,
                    static_cast<double>(statistics.zeros) / static_cast<double>(statistics.count)}
      .at(static_cast<size_t>(measure));
}

void Trend::add(int64_t step, double scalar) {
  const Element value = Element::nearest(DType::f64, scalar);
  add(step, {1, std::isnan(scalar) ? 1 : 0, std::isinf(scalar) ? 1 : 0, scalar == 0 ? 1 : 0, value, value, scalar});
}

void Trend::add(int64_t step, const Statistics& statistics) {
  Span sample{step, step, {}, {}, statistics.finite() < statistics.count, 1};
  for (size_t i = 0; i < kMeasures; ++i) {
    const double value = measured(statistics, static_cast<Measure>(i));
    sample.low[i] = std::isfinite(value) ? value : kInfinity;
    sample.high[i] = std::isfinite(value) ? value : -kInfinity;
  }
  if (sample.has_nonfinite && !first_nonfinite_step_) first_nonfinite_step_ = step;
  if (!spans_.empty() && spans_.back().samples < samples_per_span_) return merge(spans_.back(), sample);
  if (spans_.size() == kMostSpans) {
    for (size_t i = 0; i < kMostSpans / 2; ++i) {
      spans_[i] = spans_[2 * i];
      merge(spans_[i], spans_[2 * i + 1]);
    }
    spans_.resize(kMostSpans / 2);
    samples_per_span_ *= 2;
  }
  spans_.push_back(sample);
}

}  // namespace tensorloupe
