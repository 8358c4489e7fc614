// Uses nothing of the back end, which would bring every kernel into the Python package's library.
#include <cuda_runtime.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/link/recording.h"

namespace tensorloupe::recording {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kLeastShare = int64_t{128} << 10;
using Word = unsigned long long;

// Passed by value, so that nothing is uploaded or has to be kept.
struct Batch {
  static constexpr int kMost = 100;

  __device__ int entry_of_block() const {
    int low = 0;
    for (int high = count; high - low > 1;)
      (first_block[(low + high) / 2] <= blockIdx.x ? low : high) = (low + high) / 2;
    return low;
  }

  Call call;
  int count;
  Entry entries[kMost];
  unsigned first_block[kMost + 1];
};

template <class Codec>
__device__ float packet_squares(const uint4* packets, int64_t first, int64_t end, int64_t step) {
  struct Values {
    typename Codec::Stored at[16 / sizeof(typename Codec::Stored)];
  };
  float sum = 0;
#pragma unroll 4
  for (int64_t i = first; i < end; i += step) {
    const auto values = __builtin_bit_cast(Values, packets[i]);
    for (const auto stored : values.at) sum = fmaf(Codec()(stored), Codec()(stored), sum);
  }
  return sum;
}

__device__ void add_from_warp(double& total, double share) {
  for (int distance = 16; distance > 0; distance /= 2) share += __shfl_down_sync(0xFFFFFFFF, share, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(&total, share);
}

__global__ void __launch_bounds__(kThreads) scan_kernel(const __grid_constant__ Batch batch) {
  const int number = batch.entry_of_block();
  const Entry& entry = batch.entries[number];
  State& state = *batch.call.state;
  Figures& figures = state.figures(entry.slot);
  const int64_t own = int64_t{blockIdx.x - batch.first_block[number]} * kThreads + threadIdx.x;
  const int64_t step = int64_t{batch.first_block[number + 1] - batch.first_block[number]} * kThreads;
  if (entry.role == Role::weight && own < kSamples) {
    float& kept = batch.call.samples[int64_t{entry.slot} * kSamples + own];
    const double before = kept;
    kept = static_cast<float>(entry.at(entry.sample_position(static_cast<int>(own))));
    add_from_warp(figures.moved, (kept - before) * (kept - before));
    add_from_warp(figures.sampled, before * before);
  }
  if (!__syncthreads_or(entry.is_due != 0 || state.is_suspect != 0)) return;

  const int size = 16 / entry.element_bytes();
  const bool has_packets = entry.type != Type::f64 && reinterpret_cast<uintptr_t>(entry.data) % 16 == 0;
  const int64_t packets = has_packets ? entry.count / size : 0;
  const auto* data = reinterpret_cast<const uint4*>(entry.data);
  const float quick = entry.type == Type::f32   ? packet_squares<PlainCodec<float, float>>(data, own, packets, step)
                      : entry.type == Type::f16 ? packet_squares<HalfCodec>(data, own, packets, step)
                                                : packet_squares<BrainFloatCodec>(data, own, packets, step);
  double squares = isfinite(quick) ? quick : 0;
  Word bad = 0;
  Word first_bad = 0;
  const auto look_at = [&](int64_t i) {
    const double value = entry.at(i);
    squares += isfinite(value) ? value * value : 0;
    if (entry.is_bad(value) && bad++ == 0) first_bad = kLast - i;
  };
  for (int64_t packet = own; packet < packets && !isfinite(quick); packet += step) {
    for (int i = 0; i < size; ++i) look_at(packet * size + i);
  }
  for (int64_t i = packets * size + own; i < entry.count; i += step) look_at(i);
  add_from_warp(figures.squares, squares);
  if (bad == 0) return;
  atomicAdd(reinterpret_cast<Word*>(&figures.bad), bad);
  atomicMax(reinterpret_cast<Word*>(&figures.first_bad), first_bad);
  state.is_suspect = 1;
  if (batch.call.is_tolerated == 0)
    atomicMax(reinterpret_cast<Word*>(&state.claims[static_cast<int>(entry.role)]), Word{batch.call.claim_of(number)});
}

__global__ void __launch_bounds__(kThreads) copy_kernel(const __grid_constant__ Batch batch) {
  const int number = batch.entry_of_block();
  const Copy copy = batch.call.copy_for(batch.entries[number], number);
  const int64_t own = int64_t{blockIdx.x - batch.first_block[number]} * kThreads + threadIdx.x;
  const int64_t step = int64_t{batch.first_block[number + 1] - batch.first_block[number]} * kThreads;
  const bool is_aligned = (reinterpret_cast<uintptr_t>(copy.from) | reinterpret_cast<uintptr_t>(copy.to)) % 16 == 0;
  const int64_t packets = is_aligned ? copy.bytes / 16 : 0;
  for (int64_t i = own; i < packets; i += step)
    reinterpret_cast<uint4*>(copy.to)[i] = reinterpret_cast<const uint4*>(copy.from)[i];
  for (int64_t i = 16 * packets + own; i < copy.bytes; i += step) copy.to[i] = copy.from[i];
}

}  // namespace

void record_on_gpu(const Call& call, std::span<const Entry> entries, CudaStream stream) {
  constexpr int64_t kMostBlocks = 512;
  for (const auto kernel : {scan_kernel, copy_kernel}) {
    for (size_t first = 0; first < entries.size(); first += Batch::kMost) {
      Batch batch{call, static_cast<int>(std::min<size_t>(entries.size() - first, Batch::kMost))};
      batch.call.first_ticket += first;
      for (int i = 0; i < batch.count; ++i) {
        const Entry& entry = batch.entries[i] = entries[first + i];
        // What is seldom read or copied need not be quick.
        const bool is_usual = kernel == scan_kernel ? entry.is_due != 0 : entry.copy != nullptr;
        const int64_t blocks = divide_up(entry.count * entry.element_bytes(), kLeastShare);
        batch.first_block[i + 1] =
            batch.first_block[i] + static_cast<unsigned>(std::min(blocks, is_usual ? kMostBlocks : 4));
      }
      const cudaLaunchConfig_t config{dim3(batch.first_block[batch.count]), dim3(kThreads), 0, stream, nullptr, 0};
      if (cudaLaunchKernelEx(&config, kernel, batch) != cudaSuccess)
        fail("CUDA could not record a step: {}", cudaGetErrorString(cudaGetLastError()));
    }
  }
}

}  // namespace tensorloupe::recording
