#include "core/compute/cuda/runtime.h"

#include <algorithm>
#include <cstdio>

#include "core/base/text.h"
#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/element_jobs.h"

namespace tensorloupe {
namespace cuda {
namespace {

struct Gpu {
  CudaStatus status;
  MemoryLimits limits;
  int processors = 0;
  int resident_threads = 0;
};

std::string explain(cudaError_t status) {
  int driver = 0;
  switch (status) {
    case cudaErrorInsufficientDriver:
      if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) return "no NVIDIA driver is installed";
      return fmt("the NVIDIA driver supports CUDA {}, but this build needs {}", driver / 1000, CUDART_VERSION / 1000);
    case cudaErrorNoDevice:
      return "no NVIDIA GPU is visible";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return "this build has no kernels for this GPU";
    default:
      return cudaGetErrorString(status);
  }
}

Gpu start_gpu() {
  Gpu gpu;
  cudaDeviceProp properties{};
  int index = 0;
  cudaError_t status = cudaGetDevice(&index);
  if (status == cudaSuccess) status = cudaGetDeviceProperties(&properties, index);
  if (status == cudaSuccess) status = probe_kernels();
  gpu.limits.has_pools = properties.memoryPoolsSupported != 0;
  gpu.limits.memory_bytes = static_cast<int64_t>(properties.totalGlobalMem);
  gpu.processors = properties.multiProcessorCount;
  gpu.resident_threads = properties.multiProcessorCount * properties.maxThreadsPerMultiProcessor;
  gpu.status = {status == cudaSuccess, status == cudaSuccess ? properties.name : explain(status), index};
  return gpu;
}

const Gpu& gpu() {
  static const Gpu started = start_gpu();
  return started;
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears it, or it would resurface in somebody's next launch check.
  const std::string message = fmt("CUDA could not {}: {}", action, explain(status));
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw Error(message);
}

void warn(cudaError_t status, const char* action) noexcept {
  if (status == cudaSuccess || status == cudaErrorCudartUnloading) return;
  cudaGetLastError();
  std::fprintf(stderr, "tensorloupe: CUDA could not %s: %s\n", action, cudaGetErrorString(status));
}

void finish(const char* action) { check(cudaStreamSynchronize(cudaStreamPerThread), action); }

int resident_blocks(int64_t threads, int block_size) {
  return static_cast<int>(divide_up(std::clamp<int64_t>(threads, 1, gpu().resident_threads), block_size));
}

int processor_count() { return gpu().processors; }

const ByteTable* device_byte_tables() {
  static const Storage tables = upload(Device::cuda, std::as_bytes(byte_tables()));
  return reinterpret_cast<const ByteTable*>(tables.data());
}

Scratch::Scratch(std::span<const std::byte> contents) : Scratch(contents.size()) {
  check(cudaMemcpyAsync(storage_.data(), contents.data(), contents.size(), cudaMemcpyDefault, cudaStreamPerThread),
        "copy memory");
}

void Scratch::download(void* host) const {
  cuda_backend().copy_bytes(static_cast<std::byte*>(host), storage_.data(), storage_.bytes);
}

const MemoryLimits& memory_limits() { return gpu().limits; }

void CudaBackend::wait_for(CudaStream stream) const { check(cudaStreamSynchronize(stream), "wait for a stream"); }

void CudaBackend::set_bytes(const Lines& lines, uint8_t value, std::optional<CudaStream> stream) const {
  cudaStream_t queue = stream.value_or(cudaStreamPerThread);
  check(lines.count == 1 ? cudaMemsetAsync(lines.data, value, lines.bytes, queue)
                         : cudaMemset2DAsync(lines.data, lines.pitch, value, lines.bytes, lines.count, queue),
        "set memory");
  if (!stream) finish("set memory");
}

void CudaBackend::copy_bytes(std::byte* to, const std::byte* from, int64_t bytes) const {
  if (bytes == 0) return;
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cudaStreamPerThread), "copy memory");
  finish("copy memory");
}

}  // namespace cuda

const CudaStatus& cuda_status() { return cuda::gpu().status; }

const Backend& cuda_backend() {
  static const cuda::CudaBackend backend;
  if (!cuda_status().available) fail("CUDA is not available: {}", cuda_status().detail);
  int current = 0;
  cuda::check(cudaGetDevice(&current), "find the current GPU");
  if (current != cuda_status().index)
    fail("Tensorloupe works on one GPU, number {}, but this thread's current GPU is {}", cuda_status().index, current);
  return backend;
}

}  // namespace tensorloupe
