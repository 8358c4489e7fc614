#pragma once
// CUDA IPC. The sending side runs inside other people's programs, so it works on any of their GPUs, and leaves each
// thread's current GPU as it was.

#include <functional>
#include <memory>
#include <string>

#include "tensorloupe/tensor.h"

namespace tensorloupe::link {

// Memory of our own that tensors are copied into. The window gets a handle to this, never to the program's tensors.
class GpuBuffer {
 public:
  // Null if it would take more than a small part of what is free.
  static std::unique_ptr<GpuBuffer> make(int gpu, int64_t bytes);
  virtual ~GpuBuffer() = default;

  virtual int64_t capacity() const = 0;
  // Only queues the copy. On the stream that writes the tensor, it falls between two writes.
  virtual void queue_copy(int64_t offset, const std::byte* from, int64_t bytes, CudaStream stream) = 0;
  virtual void wait_for_copies() const = 0;
  virtual void download(std::byte* to, int64_t bytes) const = 0;
  // Empty where there is no IPC, as on WSL.
  virtual std::string handle() const = 0;
};

void on_gpu(int gpu, const std::function<void()>& work);
std::string gpu_uuid(int gpu);
// Work on such a stream is recorded into a graph, not run.
bool is_being_captured(int gpu, CudaStream stream);
void download_in_order(int gpu, std::byte* to, const std::byte* from, int64_t bytes, CudaStream stream);
// Otherwise this thread's CUDA calls would spoil a graph that another is capturing.
void ignore_graph_captures();

// The window's side. The memory is mapped for as long as the result lives. Null if the handle does not open.
std::shared_ptr<const std::byte> open_gpu_handle(const std::string& handle, int64_t bytes);

}  // namespace tensorloupe::link
