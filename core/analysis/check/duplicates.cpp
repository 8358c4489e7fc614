#include "core/analysis/check/duplicates.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/analysis/pass.h"
#include "core/analysis/roles.h"
#include "core/base/names.h"
#include "core/compute/pair_sums.h"
#include "core/compute/picking.h"

namespace tensorloupe {
namespace {

constexpr int64_t kSamples = 32;

// So many for each of `slices` equal parts.
std::vector<double> sample_slices(const Tensor& tensor, int64_t slices) {
  const int64_t count = tensor.layout.count() / slices;
  std::vector<int64_t> positions;
  for (int64_t slice = 0; slice < slices; ++slice) {
    for (int64_t i = 0; i < kSamples; ++i) positions.push_back(slice * count + (count / kSamples * i + i) % count);
  }
  std::vector<double> values = values_at(tensor, positions);
  std::ranges::replace_if(values, [](double value) { return std::isnan(value); }, 0);
  return values;
}

Finding duplicate_finding(std::span<const NamedTensor> tensors, size_t copy, size_t original) {
  const std::string& name = tensors[original].name;
  const bool may_be_tied = is_named_embedding(name) && is_named_embedding(tensors[copy].name);
  return {.kind = Fault::duplicate,
          .severity = may_be_tied ? Severity::note : Severity::warning,
          .message = fmt("It is an exact copy of {}{}.", printable(name),
                         may_be_tied ? ", as tied weights are once they are saved apart" : ""),
          .count = tensors[copy].tensor.layout.count(),
          .same_as = original,
          .tensor = copy};
}

}  // namespace

std::vector<double> fingerprint_of(const Tensor& tensor) { return sample_slices(tensor, 1); }

std::vector<Finding> find_duplicates(std::span<const NamedTensor> tensors, std::span<const TensorHealth> healths,
                                     TensorCache& cache) {
  std::vector<Finding> findings;
  std::map<std::tuple<DType, Shape, std::vector<double>>, std::vector<size_t>> alike;
  PassLoader originals(cache);
  PassLoader copies(cache);
  for (size_t index = 0; index < tensors.size(); ++index) {
    const LazyTensor& tensor = tensors[index].tensor;
    // The parts of a decoded weight speak for it.
    if (healths[index].fingerprint.empty() || tensors[index].decoding) continue;
    report_progress(static_cast<int64_t>(index), std::ssize(tensors));
    const ProgressScope scope(static_cast<int64_t>(index), 1, std::ssize(tensors));
    std::vector<size_t>& earlier = alike[{tensor.dtype, tensor.layout.shape, healths[index].fingerprint}];
    if (std::ranges::any_of(earlier, [&](size_t other) { return tensors[other].tensor.overlaps(tensor); })) continue;
    const auto original = std::ranges::find_if(earlier, [&](size_t other) {
      const Statistics& ours = healths[index].statistics;
      // Spares reading two tensors that differ in places that the fingerprint misses.
      if (std::abs(ours.mean - healths[other].statistics.mean) > 1e-12 * root_mean_square(ours)) return false;
      return sum_pair(originals.load(tensors[other].tensor), copies.load(tensor)).differing == 0;
    });
    // A residual block adds its shortcut's bias to its branch's, so the two get the same updates.
    const bool is_shortcut_bias =
        is_named_bias(tensors[index].name) && mentions(tensors[index].name, {"downsample", "shortcut"});
    if (original != earlier.end() && !is_shortcut_bias)
      findings.push_back(duplicate_finding(tensors, index, *original));
    earlier.push_back(index);
  }
  return findings;
}

std::optional<Finding> find_duplicate_slices(const Tensor& stack) {
  const int64_t count = stack.layout.shape.front();
  const std::vector<double> samples = sample_slices(stack, count);
  const auto slice = [&](int64_t number) { return stack.with_layout(sliced(stack.layout, 0, number, 1)); };
  std::map<std::vector<double>, std::vector<int64_t>> alike;
  std::vector<int64_t> copies;
  std::vector<int64_t> originals;
  for (int64_t number = 0; number < count; ++number) {
    const std::vector print(samples.begin() + number * kSamples, samples.begin() + (number + 1) * kSamples);
    // Dead experts are a finding of their own.
    if (std::ranges::adjacent_find(print, std::not_equal_to()) == print.end()) continue;
    std::vector<int64_t>& earlier = alike[print];
    const auto original = std::ranges::find_if(
        earlier, [&](int64_t other) { return sum_pair(slice(other), slice(number)).differing == 0; });
    if (original == earlier.end()) {
      earlier.push_back(number);
      continue;
    }
    copies.push_back(number);
    originals.push_back(*original);
  }
  if (copies.empty()) return std::nullopt;
  return Finding{
      .kind = Fault::duplicate,
      .severity = Severity::warning,
      .message = fmt(
          "Slice {} of axis 0 is an exact copy of slice {}{}.", copies.front(), originals.front(),
          copies.size() > 1 ? fmt("; in all, {} of {} are copies ({})", copies.size(), count, list_text(copies)) : ""),
      .count = std::ssize(copies),
      .lines = copies};
}

}  // namespace tensorloupe
