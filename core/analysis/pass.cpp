#include "core/analysis/pass.h"

#include <set>

#include "core/analysis/roles.h"
#include "core/compute/quantized.h"

namespace tensorloupe {

Tensor PassLoader::load(const LazyTensor& tensor) {
  constexpr int64_t kSmallBytes = int64_t{256} << 10;
  if (tensor.storage != last_) {
    last_ = nullptr;
    storage_ = {};  // Before the next is allocated.
    const bool is_one_of_many = tensor.storage->bytes() <= kSmallBytes && keeps_small_on_host_;
    storage_ =
        cache_.open(tensor, TensorCache::Use::in_passing, is_one_of_many ? std::optional(Device::cpu) : std::nullopt)
            .storage;
    last_ = tensor.storage;
  }
  return where_decodable({storage_, tensor.dtype, tensor.layout});
}

Tensor PassLoader::load_once(const LazyTensor& tensor) {
  // A GPU has room, and samples are quick there.
  return cache_.device() == Device::cpu && cache_.streams_when_used_once(tensor)
             ? cache_.open(tensor, TensorCache::Use::once)
             : load(tensor);
}

int64_t work_for(const LazyTensor& tensor) { return tensor.storage->damage() == nullptr ? tensor.layout.count() : 0; }

std::vector<Weight> weights_of(const TensorFile& file) {
  std::set<std::string_view> parts;
  for (const NamedTensor& named : file.tensors) {
    if (named.decoding && !is_update(named)) parts.insert(named.decoding->parts.begin(), named.decoding->parts.end());
  }
  std::vector<Weight> weights;
  for (size_t index = 0; index < file.tensors.size(); ++index) {
    const NamedTensor& named = file.tensors[index];
    if (!parts.contains(named.name) && !is_update(named)) weights.push_back({index, named.weight_name()});
  }
  return weights;
}

std::vector<size_t> choose_weights(const TensorFile& file, std::span<const std::string> patterns) {
  const std::vector<Weight> weights = weights_of(file);
  TensorFile names;
  for (const Weight& weight : weights) names.tensors.push_back({std::string(weight.name)});
  std::set<size_t> chosen;
  for (size_t i = 0; i < std::max<size_t>(patterns.size(), 1); ++i) {
    const std::span<const std::string> one = patterns.empty() ? patterns : patterns.subspan(i, 1);
    try {
      for (const size_t number : choose_tensors(names, one)) chosen.insert(weights[number].index);
    } catch (const Error&) {
      for (const size_t index : choose_tensors(file, one)) chosen.insert(index);
    }
  }
  return {chosen.begin(), chosen.end()};
}

bool is_training_state(const NamedTensor& named) { return named.is_auxiliary || is_named_optimizer_state(named.name); }

bool holds_reals(DType dtype) { return info(dtype).encoding.kind == Kind::floating || is_complex(dtype); }

}  // namespace tensorloupe
