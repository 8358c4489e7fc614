#include "core/analysis/compare/signature.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/compute/picking.h"

namespace tensorloupe {

Tensor open_to_sample(const LazyTensor& tensor, TensorCache& cache) {
  constexpr int64_t kQuickToLoad = int64_t{1} << 18;
  return cache.open(tensor,
                    tensor.storage->bytes() > kQuickToLoad ? TensorCache::Use::in_part : TensorCache::Use::in_passing,
                    Device::cpu);
}

Sample::Sample(std::vector<double> values) {
  std::ranges::replace_if(values, [](double value) { return !std::isfinite(value); }, 0);
  if (std::ranges::adjacent_find(values, std::not_equal_to()) == values.end()) return;
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  double length = 0;
  for (double& value : values) length = std::hypot(length, value -= mean);
  for (double& value : values) value /= length;
  values_ = std::move(values);
}

double Sample::likeness(const Sample& other) const {
  if (values_.size() != other.values_.size()) return 0;
  return std::abs(std::inner_product(values_.begin(), values_.end(), other.values_.begin(), 0.0));
}

Signature::Signature(const LazyTensor& lazy, TensorCache& cache) {
  constexpr int64_t kSamples = 128;
  constexpr int64_t kTellingLength = 16;
  if (lazy.storage->damage() != nullptr) return;
  const Tensor tensor = open_to_sample(lazy, cache);
  std::vector<int64_t> positions = scattered_positions(tensor.layout.count(), kSamples);
  exact = values_at(tensor, positions);
  std::ranges::replace_if(exact, [](double value) { return std::isnan(value); }, 0);
  scattered = Sample(exact);
  const int rank = tensor.layout.rank();
  if (rank < 2) return;
  const View turned = View(tensor.layout.shape).swap_axes(rank - 2, rank - 1);
  transposed = Sample(values_at(tensor.with_layout(turned.resolve(tensor.layout).front()), positions));
  // Rotary orders leave the first row in place.
  positions.resize(std::min(tensor.layout.shape.back(), kSamples));
  std::iota(positions.begin(), positions.end(), 0);
  if (std::ssize(positions) >= kTellingLength) first_row = Sample(values_at(tensor, positions));
}

double Signature::likeness(const Signature& other) const {
  return std::max(
      {scattered.likeness(other.scattered), transposed.likeness(other.scattered), first_row.likeness(other.first_row)});
}

bool lie_in_same_places(const LazyTensor& a, const LazyTensor& b, TensorCache& cache) {
  const std::vector<int64_t> positions = scattered_positions(a.layout.count(), 48);
  return Sample(values_at(open_to_sample(a, cache), positions))
             .likeness(Sample(values_at(open_to_sample(b, cache), positions))) > 0.9;
}

// Different layers' norm weights can be much alike, so a small tensor must match closely.
bool is_plainly_related(const Explanation& explanation) {
  constexpr int64_t kLarge = 16384;
  constexpr int64_t kFewest = 16;
  if (!explanation.sums) return false;
  const PairSums& sums = *explanation.sums;
  if (sums.differing == 0 || explanation.map || explanation.residual == Verdict::rounded ||
      explanation.residual == Verdict::quantized)
    return true;
  return sums.finite >= kFewest && unexplained_share(sums) < (sums.finite >= kLarge ? 0.36
                                                              : sums.finite >= 1024 ? 0.05
                                                                                    : 0.01);
}

}  // namespace tensorloupe
