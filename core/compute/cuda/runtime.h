#pragma once

#include <cuda_runtime_api.h>

#include <span>

#include "core/compute/codecs.h"
#include "core/compute/color_scale.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"
#include "tensorloupe/tensor.h"

// Each host thread works on its own stream and waits for it before an operation returns, so memory can pass freely
// between threads.
namespace tensorloupe::cuda {

// Throws Error or OutOfMemory.
void check(cudaError_t status, const char* action);
// For destructors: prints instead of throwing.
void warn(cudaError_t status, const char* action) noexcept;
// Waits for this thread's stream.
void finish(const char* action);

struct MemoryLimits {
  int64_t memory_bytes = 0;
  bool has_pools = false;
};
const MemoryLimits& memory_limits();

// Blocks enough to fill the GPU, or fewer if `threads` are fewer.
int resident_blocks(int64_t threads, int block_size);
int processor_count();

// Host memory of this thread's, which kernels write their results to. It spares them an allocation and a copy.
inline constexpr size_t kMailboxBytes = size_t{512} << 10;
std::byte* mailbox_bytes(size_t bytes);
template <class T>
std::span<T> mailbox(int64_t count) {
  return {reinterpret_cast<T*>(mailbox_bytes(count * sizeof(T))), static_cast<size_t>(count)};
}

const ByteTable* device_byte_tables();
// Fails if the build has no kernels for this GPU.
cudaError_t probe_kernels();

// Writes the shades of `cells` into the top left of a 16-bit array, such as a mapped OpenGL texture.
void shade_into_array(const Tensor& cells, const ColorScale& scale, cudaArray_t array);

// Device memory for the length of one operation. Only this thread's stream may use it, so nothing waits for it.
class Scratch {
 public:
  explicit Scratch(size_t bytes);
  explicit Scratch(std::span<const std::byte> contents);

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(storage_.data());
  }
  void download(void* host) const;

 private:
  Storage storage_;
};

}  // namespace tensorloupe::cuda
