#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "core/base/text.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/runtime.h"

// Host memory that the GPU reaches directly. Pinning takes milliseconds and stalls the other threads' work, so it is
// done for several buffers at once, and they are kept for reuse.
namespace tensorloupe::cuda {
namespace {

struct Unpin {
  void operator()(std::byte* memory) const { warn(cudaFreeHost(memory), "free pinned memory"); }
};

class PinnedBuffers : public std::enable_shared_from_this<PinnedBuffers> {
 public:
  PinnedBuffers(int64_t bytes, int64_t at_once, int64_t most = INT64_MAX)
      : bytes_(bytes), at_once_(at_once), most_(most) {}

  std::shared_ptr<std::byte> borrow() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [&] { return !spare_.empty() || std::ssize(pinned_) * at_once_ < most_; });
    if (spare_.empty()) pin_more();
    std::byte* buffer = spare_.back();
    spare_.pop_back();
    lock.unlock();
    return {buffer, [self = shared_from_this()](std::byte* returned) {
              const std::scoped_lock returning(self->mutex_);
              self->spare_.push_back(returned);
              self->returned_.notify_all();
            }};
  }

 private:
  void pin_more() {
    pinned_.reserve(pinned_.size() + 1);
    spare_.reserve((pinned_.size() + 1) * at_once_);
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, at_once_ * bytes_, cudaHostAllocPortable | cudaHostAllocMapped), "pin memory");
    pinned_.emplace_back(static_cast<std::byte*>(memory));
    for (int64_t i = 0; i < at_once_; ++i) spare_.push_back(pinned_.back().get() + i * bytes_);
  }

  int64_t bytes_;
  int64_t at_once_;
  int64_t most_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<std::byte, Unpin>> pinned_;
  std::vector<std::byte*> spare_;
};

}  // namespace

std::byte* mailbox_bytes(size_t bytes) {
  if (bytes > kMailboxBytes) fail("a result of {} bytes does not fit the {} kept for it", bytes, kMailboxBytes);
  static const auto mailboxes = std::make_shared<PinnedBuffers>(kMailboxBytes, 8);
  thread_local const std::shared_ptr<std::byte> own = mailboxes->borrow();
  return own.get();
}

void CudaBackend::read_into(const Storage& to, const ReadAt& read) const {
  // Smaller copies leave the bus idle between them, and larger ones fall out of the cores' caches.
  constexpr int64_t kBytes = int64_t{4} << 20;
  static const auto staging = std::make_shared<PinnedBuffers>(kBytes, 4, 16);
  // One thread copies out of the page cache at a fraction of the bus's speed.
  cpu::parallel_for(to.bytes, kBytes, [&](int64_t first, int64_t end) {
    check(cudaSetDevice(cuda_status().index), "choose the GPU");
    const std::shared_ptr<std::byte> buffer = staging->borrow();
    read(first, {buffer.get(), buffer.get() + (end - first)});
    copy_bytes(to.data() + first, buffer.get(), end - first);
  });
}

}  // namespace tensorloupe::cuda
