#include "core/compute/distribution.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/compute/backend.h"
#include "core/compute/cpu/patterns.h"
#include "core/compute/streaming.h"

namespace tensorloupe {
namespace {

double from_order_key(uint64_t key) {
  return reinterpret_bits<double>((key >> 63) != 0 ? key ^ (uint64_t{1} << 63) : ~key);
}

// The bin that holds the value of this rank, counted from 0.
Interval bracket(const Histogram& histogram, int64_t rank) {
  const Binning& binning = histogram.binning;
  int64_t seen = histogram.below;
  if (rank < seen) return {binning.low, binning.low};
  for (int bin = 0; bin < binning.bins; ++bin) {
    seen += histogram.counts[bin];
    if (rank >= seen) continue;
    const bool single_value = binning.key_shift == 0;
    return {binning.edge(bin), binning.edge(single_value ? bin : bin + 1)};
  }
  return {binning.high, binning.high};
}

double half_width(double low, double high) { return high / 2 - low / 2; }

// Right from either end up to the value of rank `trimmed`. Passing over the middle makes it many times faster on the
// CPU, and is tried where the tails of a bell or a flat distribution would lie outside it.
Histogram histogram_of_tails(const Tensor& tensor, const Statistics& statistics, int64_t trimmed) {
  const Binning binning = Binning::even(statistics.min.value(), statistics.max.value(), Binning::kMostBins);
  const double margin = half_width(binning.low, binning.high) / 60;
  const double spread = 2.6 * statistics.deviation;
  const double largest = std::numeric_limits<float>::max();
  Binning hasty = binning;
  hasty.dull_low =
      static_cast<float>(std::clamp(std::max(statistics.mean - spread, binning.low + margin), -largest, largest));
  hasty.dull_high =
      static_cast<float>(std::clamp(std::min(statistics.mean + spread, binning.high - margin), -largest, largest));
  if (tensor.device() == Device::cpu && info(tensor.dtype).encoding.bits <= 32 &&
      trimmed <= statistics.finite() / 300 && hasty.dull_low < hasty.dull_high) {
    Histogram histogram = compute_histogram(tensor, hasty);
    const auto outside = [&](int first_slot, int end_slot) {
      return std::accumulate(histogram.counts.begin() + first_slot - 1, histogram.counts.begin() + end_slot - 1,
                             int64_t{0});
    };
    const int low_slot = std::clamp(binning.slot(hasty.dull_low), 1, binning.bins);
    const int high_slot = std::clamp(binning.slot(hasty.dull_high), 1, binning.bins);
    if (outside(1, low_slot) > trimmed && outside(high_slot + 1, binning.bins + 1) > trimmed) return histogram;
  }
  return compute_histogram(tensor, binning);
}

Statistics statistics_of_patterns(DType dtype, std::span<const int64_t> counts) {
  Statistics total;
  for (uint64_t bits = 0; bits < counts.size(); ++bits) {
    const int64_t count = counts[bits];
    if (count == 0) continue;
    const Element element{dtype, bits};
    const double value = element.value();
    total.merge({count, std::isnan(value) ? count : 0, std::isinf(value) ? count : 0, value == 0 ? count : 0, element,
                 element, value});
  }
  return total;
}

}  // namespace

Binning Binning::even(double low, double high, int bins) {
  Binning binning{low, high, bins};
  int exponent = 0;
  std::frexp(std::max(std::abs(low), std::abs(high)), &exponent);
  binning.prescale = std::ldexp(1.0, -std::clamp(exponent, -1000, 1000));
  if (high > low) binning.bins_per_unit = bins / (high * binning.prescale - low * binning.prescale);
  return binning;
}

Binning Binning::by_key(double low, double high) {
  const uint64_t span = order_key(high) - order_key(low);
  Binning binning{low, high};
  binning.key_shift = static_cast<int>(std::bit_width(span / kMostBins));
  binning.bins = static_cast<int>(span >> binning.key_shift) + 1;
  return binning;
}

double Binning::edge(int bin) const {
  if (bin >= bins) return high;
  if (key_shift >= 0) return from_order_key(order_key(low) + (static_cast<uint64_t>(bin) << key_shift));
  return std::lerp(low, high, static_cast<double>(bin) / bins);
}

Histogram compute_histogram(const Tensor& tensor, const Binning& binning) {
  std::vector<int64_t> slots(binning.bins + 2);
  const auto count = [&](const Slab&, const Tensor& loaded) {
    std::vector<int64_t> counts(slots.size());
    backend_for(loaded.device()).histogram(loaded, binning, counts);
    return counts;
  };
  if (is_streamed(tensor.storage)) {
    for_each_slab(tensor, count, [&](const Slab&, const std::vector<int64_t>& counts) {
      std::ranges::transform(slots, counts, slots.begin(), std::plus());
    });
  } else if (tensor.layout.count() > 0) {
    slots = count({}, tensor);
  }
  return {binning, slots.front(), {slots.begin() + 1, slots.end() - 1}, slots.back()};
}

Distribution::Distribution(const Tensor& tensor) : tensor_(tensor) {
  constexpr int64_t kWorthCounting = int64_t{1} << 23;
  if (tensor.device() != Device::cpu || (tensor.dtype != DType::f16 && tensor.dtype != DType::bf16) ||
      tensor.layout.count() < kWorthCounting) {
    statistics_ = compute_statistics(tensor);
    return;
  }
  counts_ = cpu::count_patterns(tensor);
  statistics_ = statistics_of_patterns(tensor.dtype, counts_);
}

Histogram Distribution::histogram(const Binning& binning) const {
  if (counts_.empty()) return compute_histogram(tensor_, binning);
  std::vector<int64_t> slots(binning.bins + 2);
  for (uint64_t bits = 0; bits < counts_.size(); ++bits) {
    const double value = counts_[bits] > 0 ? Element{tensor_.dtype, bits}.value() : kNaN;
    if (std::isfinite(value)) slots[binning.slot(value)] += counts_[bits];
  }
  return {binning, slots.front(), {slots.begin() + 1, slots.end() - 1}, slots.back()};
}

Interval Distribution::trimmed_range(int64_t trimmed) const {
  const Statistics& statistics = statistics_;
  if (statistics.finite() == 0) return {};
  const Interval whole{statistics.min.value(), statistics.max.value()};
  trimmed = std::min(trimmed, (statistics.finite() - 1) / 2);
  if (trimmed == 0 || whole.low == whole.high) return whole;
  // Isolating a zero takes the most passes of all.
  if (statistics.finite() - statistics.zeros <= trimmed) return {0, 0};

  const int64_t upper_rank = statistics.finite() - 1 - trimmed;
  Histogram histogram = counts_.empty() ? histogram_of_tails(tensor_, statistics, trimmed)
                                        : this->histogram(Binning::even(whole.low, whole.high, Binning::kMostBins));
  // Rounding may have put a value that is next to an edge into the neighbouring bin.
  const double slop = std::max(-whole.low, whole.high) * 0x1p-50;
  const auto widened = [&](Interval bin) {
    return Interval{std::max(bin.low - slop, whole.low), std::min(bin.high + slop, whole.high)};
  };
  Interval lower = widened(bracket(histogram, trimmed));
  Interval upper = widened(bracket(histogram, upper_rank));
  const auto refine = [&](Interval& end, int64_t rank) {
    if (end.low == end.high || half_width(end.low, end.high) <= half_width(lower.high, upper.low) / 100) return;
    const bool counted_already =
        histogram.binning.key_shift >= 0 && end == Interval{histogram.binning.low, histogram.binning.high};
    if (!counted_already) histogram = this->histogram(Binning::by_key(end.low, end.high));
    end = bracket(histogram, rank);
  };
  // Each round settles nearly 12 of a key's 64 bits.
  for (int round = 0; round < 7; ++round) {
    refine(lower, trimmed);
    refine(upper, upper_rank);
  }
  return {lower.low, upper.high};
}

double magnitude_quantile(const Tensor& tensor, double fraction, double limit) {
  Binning binning = Binning::even(0, limit, Binning::kMostBins);
  binning.of_magnitude = true;
  const Histogram histogram = compute_histogram(tensor, binning);
  const int64_t finite = std::accumulate(histogram.counts.begin(), histogram.counts.end(), histogram.above);
  return bracket(histogram, static_cast<int64_t>(fraction * static_cast<double>(finite))).low;
}

}  // namespace tensorloupe
