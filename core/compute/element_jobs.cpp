#include "core/compute/element_jobs.h"

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/quantized.h"
#include "core/compute/streaming.h"

namespace tensorloupe {

ValueReader::ValueReader(const Tensor& tensor)
    : data(tensor.storage.data()),
      dtype(tensor.dtype),
      blocks(is_block_type(dtype) ? dtype : DType::q4_0),
      table{reinterpret_cast<const float*>(backend_for(tensor.device()).tables()) +
            ByteTable().size() * static_cast<size_t>(value_type(dtype))},
      walk(Walk::in_index_order(tensor.layout)) {
  if (is_streamed(tensor.storage)) fail("a streamed tensor must be made readable first");
}

void run_job(Device device, const ElementJob& job) {
  if (job.items > 0) backend_for(device).run(job);
}

Tensor readable(const Tensor& tensor) { return needs_lookup_grid(tensor.dtype) ? decoded(tensor) : in_memory(tensor); }

Storage upload(Device device, std::span<const std::byte> bytes) {
  const Backend& backend = backend_for(device);
  Storage storage = backend.allocate(std::ssize(bytes));
  if (!bytes.empty()) backend.copy_bytes(storage.data(), bytes.data(), storage.bytes);
  return storage;
}

}  // namespace tensorloupe
