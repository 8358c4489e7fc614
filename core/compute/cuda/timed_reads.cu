#include <memory>

#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/kernels.cuh"
#include "core/compute/read_pattern.h"
#include "core/compute/words.h"

namespace tensorloupe::cuda {
namespace {

constexpr int kInFlight = 8;  // Reads that a thread starts before it waits for one.

// Every byte is 1, so this is 1 too. It takes in the whole word, or the compiler would narrow the read.
template <class Word>
__device__ uint32_t one_from(Word word) {
  return static_cast<uint32_t>(word == static_cast<Word>(~__uint128_t{0} / 0xFF));
}

__device__ void add_up(uint32_t reads, Counter* total) {
  reduce_groups(reads, kBlockSize, [](uint32_t& into, uint32_t other) { into += other; });
  if (threadIdx.x == 0) atomicAdd(total, Counter{reads});
}

template <class Word>
__global__ void global_pattern_kernel(const std::byte* data, int64_t repeats,
                                      const __grid_constant__ ReadPattern pattern, Counter* total) {
  const int lane = threadIdx.x % kWarpSize;
  const int64_t warps = thread_count() / kWarpSize;
  uint32_t reads = 0;
  if (pattern.offsets[lane] != ReadPattern::kIdle) {
    const std::byte* own = data + pattern.offsets[lane];
    const auto read = [&](int64_t repeat) { return *reinterpret_cast<const Word*>(own + repeat * pattern.period); };
    int64_t repeat = thread_number() / kWarpSize;
    for (; repeat + (kInFlight - 1) * warps < repeats; repeat += kInFlight * warps) {
      Word words[kInFlight];
      for (int i = 0; i < kInFlight; ++i) words[i] = read(repeat + i * warps);
      for (const Word word : words) reads += one_from(word);
    }
    for (; repeat < repeats; repeat += warps) reads += one_from(read(repeat));
  }
  add_up(reads, total);
}

template <class Word>
__global__ void shared_pattern_kernel(int64_t repeats, const __grid_constant__ ReadPattern pattern, Counter* total) {
  constexpr int kPeriod = kWarpSize * 128;
  __shared__ alignas(128) uint8_t ones[kInFlight * kPeriod];
  for (int i = threadIdx.x; i < sizeof ones / 4; i += blockDim.x) reinterpret_cast<uint32_t*>(ones)[i] = 0x01010101;
  __syncthreads();
  const int lane = threadIdx.x % kWarpSize;
  uint32_t reads = 0;
  if (pattern.offsets[lane] != ReadPattern::kIdle) {
    uint32_t expected = 0;
    for (int64_t repeat = thread_number() / kWarpSize * kInFlight; repeat < repeats;
         repeat += thread_count() / kWarpSize * kInFlight, expected += kInFlight) {
      // Adds 0, which the compiler cannot know. Otherwise it would make the reads once, before the loop.
      const uint8_t* own = ones + pattern.offsets[lane] + (reads - expected) * sizeof(Word);
      for (int i = 0; i < kInFlight; ++i) reads += one_from(*reinterpret_cast<const Word*>(own + i * kPeriod));
    }
  }
  // Not add_up, whose own use of shared memory a profiler would count.
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2)
    reads += __shfl_down_sync(0xFFFFFFFF, reads, distance);
  if (lane == 0) atomicAdd(total, Counter{reads});
}

class Event {
 public:
  Event() {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "creating an event");
    event_.reset(event);
  }
  void record() const { check(cudaEventRecord(event_.get(), cudaStreamPerThread), "recording an event"); }
  double seconds_since(const Event& start) const {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start.event_.get(), event_.get()), "timing a kernel");
    return milliseconds / 1000.0;
  }

 private:
  struct Destroy {
    void operator()(cudaEvent_t event) const { warn(cudaEventDestroy(event), "destroying an event"); }
  };
  std::unique_ptr<CUevent_st, Destroy> event_;
};

// By the GPU's own clock: a launch takes about a tenth as long as these kernels.
template <class... Parameters, class... Arguments>
TimedReads timed(void (*kernel)(Parameters...), int64_t repeats, const Arguments&... arguments) {
  constexpr const char* kAction = "measuring reads";
  Counter reads = 0;
  const Scratch total(std::as_bytes(std::span(&reads, 1)));
  const Event start;
  const Event end;
  start.record();
  enqueue(kAction, kernel, {resident_blocks(repeats * kWarpSize, kBlockSize)}, arguments..., total.as<Counter>());
  end.record();
  finish(kAction);
  total.download(&reads);
  return {end.seconds_since(start), static_cast<int64_t>(reads)};
}

}  // namespace

TimedReads CudaBackend::time_reads(const Storage& ones, const ReadPattern& pattern) const {
  const int64_t repeats = ones.bytes / pattern.period;
  return with_word_of(pattern.word_bytes, [&](auto word) {
    return timed(global_pattern_kernel<decltype(word)>, repeats, ones.data(), repeats, pattern);
  });
}

std::optional<TimedReads> CudaBackend::time_shared_reads(const ReadPattern& pattern, int64_t repeats) const {
  return with_word_of(pattern.word_bytes, [&](auto word) {
    return timed(shared_pattern_kernel<decltype(word)>, repeats, repeats, pattern);
  });
}

}  // namespace tensorloupe::cuda
