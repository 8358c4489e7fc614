#include <algorithm>
#include <memory>

#include "core/base/text.h"
#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/runtime.h"

namespace tensorloupe::cuda {
namespace {

// Never the device's default pool, whose settings belong to the program that links us.
class Pool {
 public:
  Pool() {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, cuda_status().index};
    check(cudaMemPoolCreate(&handle_, &properties), "create a memory pool");
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool() {
    // Driver 580 can crash under compute-sanitizer if frees are still queued.
    warn(cudaDeviceSynchronize(), "wait for a memory pool");
    warn(cudaMemPoolDestroy(handle_), "destroy a memory pool");
  }

  void keep_freed(uint64_t bytes) const {
    check(cudaMemPoolSetAttribute(handle_, cudaMemPoolAttrReleaseThreshold, &bytes), "configure a memory pool");
  }
  cudaMemPool_t get() const { return handle_; }

 private:
  cudaMemPool_t handle_ = nullptr;
};

std::shared_ptr<const Pool> make_pool(uint64_t kept_bytes) {
  auto pool = std::make_shared<const Pool>();
  pool->keep_freed(kept_bytes);
  return pool;
}

const std::shared_ptr<const Pool>& own_pool() {
  constexpr uint64_t kScratchBytes = uint64_t{64} << 20;
  static const std::shared_ptr<const Pool> pool = make_pool(kScratchBytes);
  return pool;
}

size_t checked_size(int64_t bytes) {
  const int64_t most = memory_limits().memory_bytes;
  if (bytes > most) throw OutOfMemory(fmt("{} do not fit the GPU's {}", short_bytes(bytes), short_bytes(most)));
  return std::max<int64_t>(bytes, 1);
}

// Each allocation keeps its pool alive.
Storage allocate_in(const std::shared_ptr<const Pool>& pool, int64_t bytes, cudaStream_t stream, bool wait_to_free) {
  void* memory = nullptr;
  check(cudaMallocFromPoolAsync(&memory, checked_size(bytes), pool->get(), stream), "allocate memory");
  const auto release = [pool, stream, wait_to_free](std::byte* allocation) {
    warn(cudaFreeAsync(allocation, stream), "free memory");
    if (wait_to_free) warn(cudaStreamSynchronize(stream), "free memory");
  };
  return {{static_cast<std::byte*>(memory), release}, bytes, Device::cuda};
}

}  // namespace

Scratch::Scratch(size_t bytes)
    : storage_(memory_limits().has_pools
                   ? allocate_in(own_pool(), static_cast<int64_t>(bytes), cudaStreamPerThread, false)
                   : cuda_backend().allocate(static_cast<int64_t>(bytes))) {}

int64_t CudaBackend::memory_bytes() const { return memory_limits().memory_bytes; }

Storage CudaBackend::allocate(int64_t bytes) const {
  if (!memory_limits().has_pools) return allocate_for_caller(bytes);
  // Other threads' streams can reuse the memory only once this one has reached the free.
  Storage storage = allocate_in(own_pool(), bytes, cudaStreamPerThread, true);
  finish("allocate memory");
  return storage;
}

Storage CudaBackend::allocate_for_caller(int64_t bytes) const {
  void* memory = nullptr;
  check(cudaMalloc(&memory, checked_size(bytes)), "allocate memory");
  const auto release = [](std::byte* allocation) { warn(cudaFree(allocation), "free memory"); };
  return {{static_cast<std::byte*>(memory), release}, bytes, Device::cuda};
}

std::function<Storage(int64_t)> CudaBackend::make_arena(CudaStream stream) const {
  if (stream == cudaStreamPerThread)
    fail("an arena needs one stream, but cudaStreamPerThread is another on each thread");
  const std::shared_ptr<const Pool> pool = memory_limits().has_pools ? make_pool(UINT64_MAX) : nullptr;
  return [this, pool, stream](int64_t bytes) {
    Storage storage = pool ? allocate_in(pool, bytes, stream, false) : allocate_for_caller(bytes);
    storage.stream = stream;
    return storage;
  };
}

void CudaBackend::keep_freed_memory(int64_t bytes) const {
  if (memory_limits().has_pools) own_pool()->keep_freed(bytes);
}

}  // namespace tensorloupe::cuda
