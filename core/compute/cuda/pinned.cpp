#include <memory>
#include <mutex>
#include <vector>

#include "core/base/text.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/runtime.h"

// Host memory that the GPU reaches directly. Pinning takes milliseconds, so it is kept for reuse.
namespace tensorloupe::cuda {
namespace {

struct Unpin {
  void operator()(std::byte* memory) const { warn(cudaFreeHost(memory), "free pinned memory"); }
};
using Pinned = std::unique_ptr<std::byte, Unpin>;

Pinned pin(int64_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped), "pin memory");
  return Pinned(static_cast<std::byte*>(memory));
}

// One for each thread that is reading at the moment.
class StagingBuffer {
 public:
  static constexpr int64_t kBytes = int64_t{4} << 20;

  StagingBuffer() {
    {
      const std::scoped_lock lock(spares().mutex);
      if (!spares().buffers.empty()) {
        memory_ = std::move(spares().buffers.back());
        spares().buffers.pop_back();
      }
    }
    if (!memory_) memory_ = pin(kBytes);
  }
  StagingBuffer(const StagingBuffer&) = delete;
  StagingBuffer& operator=(const StagingBuffer&) = delete;
  ~StagingBuffer() {
    const std::scoped_lock lock(spares().mutex);
    if (spares().buffers.size() < spares().buffers.capacity()) spares().buffers.push_back(std::move(memory_));
  }

  std::byte* data() const { return memory_.get(); }

 private:
  struct Spares {
    Spares() { buffers.reserve(kMostKept); }

    static constexpr size_t kMostKept = 32;
    std::mutex mutex;
    std::vector<Pinned> buffers;
  };
  static Spares& spares() {
    static Spares all;
    return all;
  }

  Pinned memory_;
};

}  // namespace

std::byte* mailbox_bytes(size_t bytes) {
  constexpr size_t kBytes = size_t{512} << 10;
  if (bytes > kBytes) fail("a result of {} bytes does not fit the {} kept for it", bytes, kBytes);
  thread_local const Pinned memory = pin(kBytes);
  return memory.get();
}

void CudaBackend::read_into(const Storage& to, const ReadAt& read) const {
  // One thread copies out of the page cache at a fraction of the bus's speed.
  cpu::parallel_for(to.bytes, StagingBuffer::kBytes, [&](int64_t first, int64_t end) {
    check(cudaSetDevice(cuda_status().index), "choose the GPU");
    const StagingBuffer buffer;
    read(first, {buffer.data(), buffer.data() + (end - first)});
    copy_bytes(to.data() + first, buffer.data(), end - first);
  });
}

}  // namespace tensorloupe::cuda
