#pragma once

#include <map>
#include <span>

#include "core/link/gpu_sharing.h"
#include "core/link/protocol.h"

namespace tensorloupe::link {

// One of the program's tensors. It need stay as it is only until the call that takes it returns.
struct Original {
  std::string name;
  DType dtype = DType::f32;
  Layout layout;
  const std::byte* data = nullptr;  // The layout's offset counts from here.
  std::optional<int> gpu;
  CudaStream stream = nullptr;
  bool is_own_stream = true;  // Whatever writes or frees the tensor next is queued on `stream` too.
};

// Copies of some tensors, in memory that a window can read. Packing again reuses the memory.
class Parcel {
 public:
  // Returns the time that allocating took, which does not recur.
  Clock::duration pack(std::span<const Original> originals);
  // Waits for the GPU, and fills in the update's tensors and segments. `window_gpu` is a UUID, or empty.
  void describe(Update& update, const std::string& window_gpu);
  bool uses_gpu() const;
  // As after one large request.
  bool is_mostly_unused() const;

  int64_t step = 0;
  std::vector<std::string> absent;

 private:
  struct HostBuffer {
    HostBuffer(int64_t bytes, bool is_shared);
    SharedDescriptor share(int64_t bytes) const;

    SharedDescriptor file;  // Null unless it is shared.
    std::shared_ptr<std::byte> memory;
    int64_t capacity;
  };
  // For the tensors of one device.
  struct Compartment {
    void reserve(std::optional<int> gpu);
    std::byte* on_host();

    int64_t bytes = 0;
    std::unique_ptr<GpuBuffer> device;
    std::vector<std::unique_ptr<GpuBuffer>> outgrown;  // Freeing waits for the GPU, so it is left to describe().
    std::optional<HostBuffer> host;
  };

  std::map<std::optional<int>, Compartment> compartments_;
  std::vector<Placed> placed_;
  int64_t most_bytes_ = 0;
  Clock::time_point last_well_used_;
};

}  // namespace tensorloupe::link
