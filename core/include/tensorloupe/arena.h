#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "tensorloupe/tensor.h"

namespace tensorloupe {

// Stream-ordered memory from a CUDA memory pool of its own: neither allocating nor freeing waits for the GPU. The pool
// keeps what is freed until the arena, its copies and its allocations are all gone. On the CPU it is the plain heap.
class Arena {
 public:
  // The stream must outlive every allocation. Null is the legacy default stream.
  explicit Arena(Device device, CudaStream stream = nullptr);

  // Moving copies, so that no arena is ever without its pool.
  Arena(const Arena&) = default;
  Arena& operator=(const Arena&) = default;

  Device device() const { return device_; }
  // Not initialized. Work on the arena's stream may use it at once.
  Storage allocate(int64_t bytes) const;

 private:
  Device device_;
  std::shared_ptr<const std::function<Storage(int64_t)>> allocate_;
};

}  // namespace tensorloupe
