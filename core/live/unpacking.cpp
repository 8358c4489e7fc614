#include "core/live/unpacking.h"

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/link/gpu_sharing.h"

namespace tensorloupe::link {
namespace {

// Read, not mapped: a file that shrinks then gives an error rather than SIGBUS.
Storage read_shared(const Segment& segment, int64_t offset, int64_t bytes) {
  Storage storage = cpu_backend().allocate(bytes);
  if (!read_fully(*segment.file, offset, {storage.data(), static_cast<size_t>(bytes)}))
    fail("a segment's file is shorter than it claims");
  return storage;
}

Storage copy_from_gpu(const std::byte* from, int64_t bytes) {
  Storage storage;
  try {
    storage = cuda_backend().allocate(bytes);
  } catch (const OutOfMemory&) {
    storage = cpu_backend().allocate(bytes);
  }
  cuda_backend().copy_bytes(storage.data(), from, bytes);
  return storage;
}

}  // namespace

std::optional<std::vector<Tensor>> unpack(const Update& update, bool has_gpu) {
  std::vector<std::shared_ptr<const std::byte>> mapped(update.segments.size());
  for (size_t i = 0; i < mapped.size(); ++i) {
    const Segment& segment = update.segments[i];
    if (segment.file) {
      const std::optional<int64_t> size = size_of_file(*segment.file);
      if (!size) fail("a segment's file is not memory");
      if (*size < segment.bytes) fail("a segment's file is shorter than it claims");
    } else {
      mapped[i] = has_gpu ? open_gpu_handle(segment.gpu_handle, segment.bytes) : nullptr;
      if (!mapped[i]) return std::nullopt;
    }
  }
  int64_t room = physical_memory_bytes() / 3;
  for (const Placed& placed : update.tensors) {
    room -= mapped[placed.segment] ? 0 : checked_reach(placed.dtype, placed.layout);
    if (room < 0) fail("the tensors would take over a third of this machine's memory");
  }
  std::vector<Tensor> tensors;
  tensors.reserve(update.tensors.size());
  for (const Placed& placed : update.tensors) {
    const int64_t bytes = checked_reach(placed.dtype, placed.layout);
    const std::byte* on_gpu = mapped[placed.segment].get();
    tensors.push_back({on_gpu != nullptr ? copy_from_gpu(on_gpu + placed.offset, bytes)
                                         : read_shared(update.segments[placed.segment], placed.offset, bytes),
                       placed.dtype, placed.layout});
  }
  return tensors;
}

}  // namespace tensorloupe::link
