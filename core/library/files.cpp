#include "tensorloupe/files.h"

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/memory.h"
#include "core/compute/quantized.h"
#include "core/formats/quantized/decodings.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

// Streams the elements from where they are, so that saving needs no second copy of the tensor.
LazyTensor streamed(const Tensor& tensor) {
  check_tensor(tensor);
  wait_for_stream(tensor.storage);
  const Order order = tensor.layout.nearest_order();
  const Layout dense = Layout::dense(tensor.layout.shape, order);
  const ByteSource source = [tensor, order] { return element_reader(tensor, order); };
  return {LazyStorage::read(dense.count() * element_size(tensor.dtype), source, "reading memory"), tensor.dtype, dense};
}

}  // namespace

NamedTensors load_tensors(const std::filesystem::path& path, Device device, const LoadOptions& options) {
  OpenOptions opening{options.config, options.input_dims, options.output_dims};
  if (options.decodes) opening.decode = Decode::instead_of_parts;
  const TensorFile file = open_tensor_file(path, opening);
  if (options.decodes && !file.not_decoded.empty())
    fail("{}: {}", printable(path.string()), group_by_scheme(file.not_decoded).front().text);
  if (file.skipped_tensors > 0 && !options.skips_unsupported)
    fail("{}: {}", printable(path.string()), join(file.notes, "; "));
  if (!options.skips_unsupported) check_complete(file);
  TensorCache cache(Device::cpu, 0);
  NamedTensors tensors;
  for (const NamedTensor& named : file.tensors) {
    if (named.tensor.storage->damage() != nullptr && options.skips_unsupported) continue;
    const Tensor stored = cache.open(named.tensor, TensorCache::Use::whole);
    const Tensor host = is_block_type(stored.dtype) ? decoded(stored) : stored;
    const Tensor own = make_tensor(device, host.dtype, host.layout.shape, host.layout.nearest_order());
    copy_tensor(host, own);
    tensors.emplace(named.name, own);
  }
  return tensors;
}

void save_tensors(const std::filesystem::path& path, const NamedTensors& tensors) {
  TensorFile file;
  for (const auto& [name, tensor] : tensors)
    file.tensors.push_back({name, in_context("tensor " + in_quotes(name), [&] { return streamed(tensor); })});
  TensorCache cache(Device::cpu, 0);
  save_tensor_file(file, path, {.accepts_loss = true}, cache);  // A program may well write its own shards.
}

}  // namespace tensorloupe
