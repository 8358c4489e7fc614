#pragma once

#include <cuda_runtime.h>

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

template <class... Parameters, class... Arguments>
void enqueue(const char* action, void (*kernel)(Parameters...), int64_t blocks, const Arguments&... arguments) {
  // Not <<<…>>>, whose status could be that of an earlier launch by the program that links us.
  const cudaLaunchConfig_t config{
      dim3(static_cast<unsigned>(blocks)), dim3(kBlockSize), 0, cudaStreamPerThread, nullptr, 0};
  check(cudaLaunchKernelEx(&config, kernel, arguments...), action);
}

template <class... Parameters, class... Arguments>
void launch(const char* action, void (*kernel)(Parameters...), int64_t blocks, const Arguments&... arguments) {
  enqueue(action, kernel, blocks, arguments...);
  finish(action);
}

template <class Codec>
const typename Codec::Stored* stored_data(const Tensor& tensor) {
  return reinterpret_cast<const typename Codec::Stored*>(tensor.storage.data());
}

// Calls visit(step, value) for this thread's share of the walk. Contiguous data is read 16 bytes at a time.
template <class Codec, class Visitor>
__device__ void for_each_value(Codec codec, const typename Codec::Stored* data, const Walk& walk, Visitor visit) {
  int64_t head = 0;
  int64_t packets = 0;
  using Stored = typename Codec::Stored;
  constexpr int kPerPacket = 16 / sizeof(Stored);
  if constexpr (!std::is_same_v<Codec, BlockCodec>) {
    struct alignas(16) Packet {
      Stored elements[kPerPacket];
    };
    if (walk.is_contiguous()) {
      const Stored* start = data + walk.offset;
      head = min(static_cast<int64_t>((0 - reinterpret_cast<uintptr_t>(start)) % 16 / sizeof(Stored)), walk.count);
      packets = (walk.count - head) / kPerPacket;
      for (int64_t p = thread_number(); p < packets; p += thread_count()) {
        const Packet packet = reinterpret_cast<const Packet*>(start + head)[p];
#pragma unroll
        for (int i = 0; i < kPerPacket; ++i) visit(head + p * kPerPacket + i, codec(packet.elements[i]));
      }
    }
  }
  const int64_t packed = packets * kPerPacket;
  for (int64_t i = thread_number(); i < walk.count - packed; i += thread_count()) {
    const int64_t step = i < head ? i : i + packed;
    visit(step, value_at(codec, data, walk.offset_at(step)));
  }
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
