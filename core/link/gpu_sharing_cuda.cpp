#include <cuda.h>
#include <cuda_runtime.h>

#include <charconv>
#include <span>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/link/gpu_sharing.h"

namespace tensorloupe::link {
namespace {

// Not the back end's own, which would bring every kernel into the Python package's library.
bool succeeds(cudaError_t status) {
  if (status != cudaSuccess) cudaGetLastError();
  return status == cudaSuccess;
}

void check(cudaError_t status, const char* action) {
  if (!succeeds(status)) fail("CUDA could not {}: {}", action, cudaGetErrorString(status));
}

template <class Function>
Function* driver_function(const char* name) {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &function, 12000, cudaEnableDefault), "reach its driver");
  if (function == nullptr) fail("the NVIDIA driver has no {}", name);
  return reinterpret_cast<Function*>(function);
}

// Going back by cudaSetDevice would start a context on GPU 0 in a thread that had none.
class OnGpu {
 public:
  explicit OnGpu(int gpu) {
    static auto* const get_context = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
    static auto* const set_context = driver_function<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent");
    set_context_ = set_context;
    if (get_context(&before_) != CUDA_SUCCESS) before_ = nullptr;
    check(cudaSetDevice(gpu), "choose the tensor's GPU");
  }
  OnGpu(const OnGpu&) = delete;
  OnGpu& operator=(const OnGpu&) = delete;
  ~OnGpu() { set_context_(before_); }

 private:
  decltype(cuCtxSetCurrent)* set_context_;
  CUcontext before_ = nullptr;
};

template <auto kRelease>
struct Release {
  void operator()(auto* handle) const { succeeds(kRelease(handle)); }
};

std::string hex_of(std::span<const char> bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

class CudaBuffer final : public GpuBuffer {
 public:
  CudaBuffer(int gpu, void* memory, int64_t bytes)
      : gpu_(gpu), memory_(static_cast<std::byte*>(memory)), capacity_(bytes) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming), "make an event");
    copied_.reset(event);
    cudaIpcMemHandle_t handle{};
    if (succeeds(cudaIpcGetMemHandle(&handle, memory))) handle_ = hex_of(handle.reserved);
  }
  CudaBuffer(const CudaBuffer&) = delete;
  CudaBuffer& operator=(const CudaBuffer&) = delete;
  ~CudaBuffer() override {
    try {
      const OnGpu scope(gpu_);
      copied_.reset();
      memory_.reset();
    } catch (const Error&) {
      return;  // CUDA has shut down, and freed them.
    }
  }

  int64_t capacity() const override { return capacity_; }
  std::string handle() const override { return handle_; }

  void queue_copy(int64_t offset, const std::byte* from, int64_t bytes, CudaStream stream) override {
    const OnGpu scope(gpu_);
    // One event then stands for all the copies so far, whatever their streams.
    if (std::exchange(last_stream_, stream) != stream)
      check(cudaStreamWaitEvent(stream, copied_.get()), "order copies");
    check(cudaMemcpyAsync(memory_.get() + offset, from, bytes, cudaMemcpyDefault, stream), "copy a tensor");
    check(cudaEventRecord(copied_.get(), stream), "record an event");
  }

  void wait_for_copies() const override {
    const OnGpu scope(gpu_);
    check(cudaEventSynchronize(copied_.get()), "wait for a copy");
  }

  void download(std::byte* to, int64_t bytes) const override {
    const OnGpu scope(gpu_);
    // The default stream would hold up the program's own work.
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream");
    const std::unique_ptr<CUstream_st, Release<cudaStreamDestroy>> owned(stream);
    download_in_order(gpu_, to, memory_.get(), bytes, stream);
  }

 private:
  int gpu_;
  std::unique_ptr<std::byte, Release<cudaFree>> memory_;
  int64_t capacity_;
  std::unique_ptr<CUevent_st, Release<cudaEventDestroy>> copied_;
  CudaStream last_stream_ = nullptr;
  std::string handle_;
};

}  // namespace

std::unique_ptr<GpuBuffer> GpuBuffer::make(int gpu, int64_t bytes) {
  // A handle to anything smaller would also map its neighbours, which are the program's.
  constexpr int64_t kBlock = int64_t{2} << 20;
  const int64_t capacity = divide_up(std::max<int64_t>(bytes, 1), kBlock) * kBlock;
  const OnGpu scope(gpu);
  size_t free = 0;
  size_t total = 0;
  void* memory = nullptr;
  if (!succeeds(cudaMemGetInfo(&free, &total)) || std::cmp_greater(capacity, free / 4) ||
      !succeeds(cudaMalloc(&memory, capacity)))
    return nullptr;
  return std::make_unique<CudaBuffer>(gpu, memory, capacity);
}

void on_gpu(int gpu, const std::function<void()>& work) {
  const OnGpu current(gpu);
  work();
}

std::string gpu_uuid(int gpu) {
  static auto* const get_uuid = driver_function<decltype(cuDeviceGetUuid_v2)>("cuDeviceGetUuid");
  CUuuid uuid{};
  if (get_uuid(&uuid, gpu) != CUDA_SUCCESS) fail("CUDA could not identify GPU {}", gpu);
  return hex_of(uuid.bytes);
}

bool is_being_captured(int gpu, CudaStream stream) {
  const OnGpu scope(gpu);
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  return !succeeds(cudaStreamIsCapturing(stream, &status)) || status != cudaStreamCaptureStatusNone;
}

void download_in_order(int gpu, std::byte* to, const std::byte* from, int64_t bytes, CudaStream stream) {
  const OnGpu scope(gpu);
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copy a tensor to the host");
  check(cudaStreamSynchronize(stream), "copy a tensor to the host");
}

void ignore_graph_captures() {
  static auto* const exchange =
      driver_function<decltype(cuThreadExchangeStreamCaptureMode)>("cuThreadExchangeStreamCaptureMode");
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  if (exchange(&mode) != CUDA_SUCCESS) fail("CUDA could not set a thread's capture mode");
}

std::shared_ptr<const std::byte> open_gpu_handle(const std::string& handle, int64_t bytes) {
  cudaIpcMemHandle_t binary{};
  if (handle.size() != 2 * sizeof binary) fail("a GPU handle has {} digits, not {}", 2 * sizeof binary, handle.size());
  for (size_t i = 0; i < sizeof binary; ++i) {
    uint8_t byte = 0;
    const char* digits = &handle[2 * i];
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) fail("a GPU handle is hexadecimal");
    binary.reserved[i] = static_cast<char>(byte);
  }
  void* mapped = nullptr;
  if (!succeeds(cudaIpcOpenMemHandle(&mapped, binary, cudaIpcMemLazyEnablePeerAccess))) return nullptr;
  std::shared_ptr<const std::byte> memory(static_cast<std::byte*>(mapped), Release<cudaIpcCloseMemHandle>());

  static auto* const get_range = driver_function<decltype(cuMemGetAddressRange)>("cuMemGetAddressRange");
  const auto address = reinterpret_cast<CUdeviceptr>(mapped);
  CUdeviceptr base = 0;
  size_t size = 0;
  if (get_range(&base, &size, address) != CUDA_SUCCESS || std::cmp_greater(bytes, base + size - address))
    fail("a segment is larger than its GPU allocation");
  return memory;
}

}  // namespace tensorloupe::link
