#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <array>

#include "core/compute/codecs.h"
#include "core/compute/cuda/runtime.h"
#include "core/compute/walk.h"

// What the kernels have in common.
namespace tensorloupe::cuda {

inline constexpr int kBlockSize = 256;
inline constexpr int kWarpSize = 32;

using Counter = unsigned long long;  // What the 64-bit atomics take.

__device__ inline int64_t thread_number() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline int64_t thread_count() { return int64_t{gridDim.x} * blockDim.x; }

struct Grid {
  int64_t blocks;
  size_t shared_bytes = 0;  // Besides those that the kernel declares.
};

template <class... Parameters, class... Arguments>
void enqueue(const char* action, void (*kernel)(Parameters...), Grid grid, const Arguments&... arguments) {
  // Not <<<…>>>, whose status could be that of an earlier launch by the program that links us.
  const cudaLaunchConfig_t config{
      dim3(static_cast<unsigned>(grid.blocks)), dim3(kBlockSize), grid.shared_bytes, cudaStreamPerThread, nullptr, 0};
  check(cudaLaunchKernelEx(&config, kernel, arguments...), action);
}

template <class... Parameters, class... Arguments>
void launch(const char* action, void (*kernel)(Parameters...), int64_t blocks, const Arguments&... arguments) {
  enqueue(action, kernel, {blocks}, arguments...);
  finish(action);
}

// As many blocks of this kernel as the GPU runs at once, or fewer if `threads` are fewer. More would leave a last wave
// that is partly idle.
template <class Kernel>
int64_t blocks_to_fill_gpu(Kernel kernel, int64_t threads, size_t shared_bytes = 0) {
  int per_processor = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_processor, kernel, kBlockSize, shared_bytes),
        "size a kernel");
  return std::clamp<int64_t>(divide_up(threads, kBlockSize), 1,
                             int64_t{std::max(per_processor, 1)} * processor_count());
}

// Fewer threads for a small tensor, since each pays for a merge at the end.
template <class Kernel>
int64_t scan_blocks(Kernel kernel, const Walk& walk, size_t shared_bytes = 0) {
  return blocks_to_fill_gpu(kernel, walk.count / 32, shared_bytes);
}

template <class Codec>
const typename Codec::Stored* stored_data(const Tensor& tensor) {
  return reinterpret_cast<const typename Codec::Stored*>(tensor.storage.data());
}

// Merges each aligned group of `group_size` threads, a power of two, into its first. The whole block must call it.
template <class State, class Merge>
__device__ void reduce_groups(State& state, int group_size, Merge merge) {
  using Words = std::array<uint32_t, sizeof(State) / 4>;
  for (int distance = min(group_size, kWarpSize) / 2; distance > 0; distance /= 2) {
    Words words = reinterpret_bits<Words>(state);
#pragma unroll
    for (uint32_t& word : words) word = __shfl_down_sync(0xFFFFFFFF, word, distance);
    merge(state, __builtin_bit_cast(State, words));
  }
  if (group_size <= kWarpSize) return;
  __shared__ Words warps[kBlockSize / kWarpSize];
  if (threadIdx.x % kWarpSize == 0) warps[threadIdx.x / kWarpSize] = reinterpret_bits<Words>(state);
  __syncthreads();
  if (threadIdx.x % group_size != 0) return;
  for (int warp = 1; warp < group_size / kWarpSize; ++warp) {
    merge(state, __builtin_bit_cast(State, warps[threadIdx.x / kWarpSize + warp]));
  }
}

}  // namespace tensorloupe::cuda
