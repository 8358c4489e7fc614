#include "core/formats/tcnn/weight_copies.h"

#include <bit>

#include "core/base/names.h"
#include "core/compute/host_values.h"

namespace tensorloupe::tcnn {
namespace {

int64_t count_in(const std::vector<LazyTensor>& pieces) {
  int64_t count = 0;
  for (const LazyTensor& piece : pieces) count += piece.layout.count();
  return count;
}

std::vector<float> joined(std::span<const Tensor> pieces) {
  std::vector<float> values;
  for (const Tensor& piece : pieces) {
    const HostValues<float> own(piece);
    for (int64_t i = 0; i < own.size(); ++i) values.push_back(own[i]);
  }
  return values;
}

}  // namespace

bool holds_weight_copies(std::string_view blob_name) {
  return is_one_of(blob_name.substr(blob_name.rfind('.') + 1),
                   {"weights_ema", "weights_average", "weights_lookahead", "weights_samples"});
}

std::optional<LazyTensor> with_edits(const std::vector<LazyTensor>& copies, const std::vector<LazyTensor>& opened,
                                     const std::vector<LazyTensor>& edited) {
  const int64_t count = count_in(opened);
  if (count == 0 || count_in(edited) != count || count_in(copies) % count != 0) return std::nullopt;
  std::vector<LazyTensor> inputs = copies;
  inputs.insert(inputs.end(), opened.begin(), opened.end());
  inputs.insert(inputs.end(), edited.begin(), edited.end());
  const auto merge = [count, first = copies.size(), pieces = opened.size()](std::span<const Tensor> loaded,
                                                                            const Tensor& output) {
    const std::vector<float> copy = joined(loaded.first(first));
    const std::vector<float> before = joined(loaded.subspan(first, pieces));
    const std::vector<float> after = joined(loaded.subspan(first + pieces));
    write_each(output, [&](int64_t i) {
      const bool is_same = std::bit_cast<uint32_t>(before[i % count]) == std::bit_cast<uint32_t>(after[i % count]);
      return is_same ? copy[i] : after[i % count];
    });
  };
  return made_on_host(DType::f32, {count_in(copies)}, inputs, merge);
}

}  // namespace tensorloupe::tcnn
