#include "core/analysis/pass.h"

#include <set>

#include "core/analysis/roles.h"
#include "core/compute/quantized.h"

namespace tensorloupe {

Tensor PassLoader::load(const LazyTensor& tensor) {
  if (tensor.storage != last_) {
    last_ = nullptr;
    storage_ = {};  // Before the next is allocated.
    storage_ = cache_.glance_at(tensor).storage;
    last_ = tensor.storage;
  }
  return where_decodable({storage_, tensor.dtype, tensor.layout});
}

int64_t work_for(const LazyTensor& tensor) { return tensor.storage->damage() == nullptr ? tensor.layout.count() : 0; }

std::vector<Weight> weights_of(const TensorFile& file) {
  std::set<std::string_view> parts;
  for (const NamedTensor& named : file.tensors) {
    if (named.decoding) parts.insert(named.decoding->parts.begin(), named.decoding->parts.end());
  }
  std::vector<Weight> weights;
  for (size_t index = 0; index < file.tensors.size(); ++index) {
    const NamedTensor& named = file.tensors[index];
    if (!parts.contains(named.name)) weights.push_back({index, named.decoding ? named.decoding->name : named.name});
  }
  return weights;
}

bool is_training_state(const NamedTensor& named) { return named.is_auxiliary || is_named_optimizer_state(named.name); }

bool holds_reals(DType dtype) { return info(dtype).encoding.kind == Kind::floating || is_complex(dtype); }

}  // namespace tensorloupe
