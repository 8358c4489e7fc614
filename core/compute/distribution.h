#pragma once

#include <cstdint>
#include <vector>

#include "core/compute/binning.h"
#include "core/compute/statistics.h"

namespace tensorloupe {

struct Interval {
  double low = 0;
  double high = 0;
  bool operator==(const Interval&) const = default;
};

struct Histogram {
  Binning binning;
  int64_t below = 0;
  std::vector<int64_t> counts;
  int64_t above = 0;
};

Histogram compute_histogram(const Tensor& tensor, const Binning& binning);

// The spread of a tensor's values, for several questions.
class Distribution {
 public:
  explicit Distribution(const Tensor& tensor);

  const Statistics& statistics() const { return statistics_; }
  // What is left of the finite values without the `trimmed` least and the `trimmed` greatest.
  // Each end is right to within 1% of the result's width.
  Interval trimmed_range(int64_t trimmed) const;

 private:
  Histogram histogram(const Binning& binning) const;

  Tensor tensor_;
  Statistics statistics_;
  // Of a large 16-bit tensor on the host: how often each pattern of bits occurs, which answers all in one reading.
  std::vector<int64_t> counts_;
};

// The magnitude that `fraction` of the finite values stay below, to within `limit` / 4096. At most `limit`.
double magnitude_quantile(const Tensor& tensor, double fraction, double limit);

}  // namespace tensorloupe
