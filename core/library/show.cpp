#include "tensorloupe/show.h"

#include "core/compute/backend.h"
#include "core/compute/memory.h"
#include "core/link/sender.h"
#include "tensorloupe/dlpack.h"

namespace tensorloupe {

void show(const std::map<std::string, Tensor>& tensors, const std::string& name) {
  std::vector<link::Original> originals;
  originals.reserve(tensors.size());
  for (const auto& [key, tensor] : tensors) {
    check_tensor(tensor);
    const Storage& storage = tensor.storage;
    // Memory with no stream of its own may be written next on any, by the library too.
    originals.push_back({key, tensor.dtype, tensor.layout, storage.data(),
                         storage.device == Device::cuda ? std::optional(cuda_status().index) : std::nullopt,
                         storage.stream.value_or(nullptr), storage.stream.has_value()});
  }
  link::Sender::instance().show(name, originals);
}

void show(const Tensor& tensor, const std::string& name) { show(std::map<std::string, Tensor>{{name, tensor}}, name); }

void show(const DLTensor& tensor, const std::string& name) { show(from_dlpack(tensor, PackedElements::unpack), name); }

}  // namespace tensorloupe
