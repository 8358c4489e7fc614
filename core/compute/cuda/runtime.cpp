#include "core/compute/cuda/runtime.h"

#include <algorithm>
#include <cstdio>

#include "core/base/text.h"
#include "core/compute/cuda/cuda_backend.h"

namespace tensorloupe {
namespace cuda {
namespace {

struct Gpu {
  CudaStatus status;
  int64_t memory_bytes = 0;
  int resident_threads = 0;
  bool has_pool = false;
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
      return "this build has no kernels for this GPU; delete the build folder and build again on this machine";
    default:
      return cudaGetErrorString(status);
  }
}

Gpu start_gpu() {
  Gpu gpu;
  cudaDeviceProp properties{};
  cudaError_t status = cudaGetDeviceProperties(&properties, 0);
  if (status == cudaSuccess) status = probe_kernels();
  gpu.has_pool = properties.memoryPoolsSupported != 0;
  gpu.memory_bytes = static_cast<int64_t>(properties.totalGlobalMem);
  if (status == cudaSuccess && gpu.has_pool) {
    // Keeping some freed memory lets a live edit allocate a whole tensor per frame at no cost.
    uint64_t kept_bytes = gpu.memory_bytes / 4;
    cudaMemPool_t pool = nullptr;
    status = cudaDeviceGetDefaultMemPool(&pool, 0);
    if (status == cudaSuccess) status = cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes);
  }
  gpu.resident_threads = properties.multiProcessorCount * properties.maxThreadsPerMultiProcessor;
  gpu.status = {status == cudaSuccess, status == cudaSuccess ? properties.name : explain(status)};
  return gpu;
}

const Gpu& gpu() {
  static const Gpu started = start_gpu();
  return started;
}

void release(std::byte* memory) {
  if (!gpu().has_pool) {
    warn(cudaFree(memory), "free memory");
    return;
  }
  warn(cudaFreeAsync(memory, cudaStreamPerThread), "free memory");
  // Other threads' streams can reuse the memory only once this one has reached the free.
  warn(cudaStreamSynchronize(cudaStreamPerThread), "free memory");
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears it, or it would resurface in the next launch check.
  const std::string message = fmt("CUDA could not {}: {}", action, explain(status));
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw Error(message);
}

void warn(cudaError_t status, const char* action) noexcept {
  if (status == cudaSuccess || status == cudaErrorCudartUnloading) return;
  cudaGetLastError();
  std::fprintf(stderr, "tensorloupe: CUDA could not %s: %s\n", action, cudaGetErrorString(status));
}

void finish(const char* action) {
  check(cudaGetLastError(), action);
  check(cudaStreamSynchronize(cudaStreamPerThread), action);
}

int resident_blocks(int64_t threads, int block_size) {
  return static_cast<int>(divide_up(std::clamp<int64_t>(threads, 1, gpu().resident_threads), block_size));
}

const ByteTable* device_byte_tables() {
  static const Scratch tables(std::as_bytes(byte_tables()));
  return tables.as<ByteTable>();
}

Scratch::Scratch(size_t bytes) : storage_(cuda_backend().allocate(static_cast<int64_t>(bytes))) {}

Scratch::Scratch(std::span<const std::byte> contents) : Scratch(contents.size()) {
  cuda_backend().copy_bytes(storage_.data(), contents.data(), storage_.bytes);
}

void Scratch::download(void* host) const {
  cuda_backend().copy_bytes(static_cast<std::byte*>(host), storage_.data(), storage_.bytes);
}

int64_t CudaBackend::memory_bytes() const { return gpu().memory_bytes; }

Storage CudaBackend::allocate(int64_t bytes) const {
  if (bytes > memory_bytes()) {
    throw OutOfMemory(fmt("{} do not fit the GPU's {}", short_bytes(bytes), short_bytes(memory_bytes())));
  }
  void* memory = nullptr;
  const size_t size = std::max<int64_t>(bytes, 1);
  check(gpu().has_pool ? cudaMallocAsync(&memory, size, cudaStreamPerThread) : cudaMalloc(&memory, size),
        "allocate memory");
  Storage storage{{static_cast<std::byte*>(memory), release}, bytes, Device::cuda};
  finish("allocate memory");
  return storage;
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
  return backend;
}

}  // namespace tensorloupe
