#include <vector>

#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/packets.cuh"
#include "core/compute/matcher.h"
#include "core/compute/moments.h"

namespace tensorloupe::cuda {
namespace {

// As Moments::add, with one test for the whole packet.
template <size_t kSize>
__device__ void add_packet(Moments<float>& moments, const std::array<float, kSize>& values) {
  float low = values[0];
  float high = values[0];
  int zeros = 0;
#pragma unroll
  for (const float value : values) {
    low = fminf(low, value);
    high = max_or_nan(high, value);
    zeros += value == 0 ? 1 : 0;
  }
  if (!is_finite(low) || !is_finite(high)) {
#pragma unroll
    for (const float value : values) moments.add(value, 1);
    return;
  }
  if (moments.finite == 0) moments.pivot = values[0];
  moments.finite += kSize;
  moments.zeros += zeros;
  moments.min = fminf(moments.min, low);
  moments.max = fmaxf(moments.max, high);
  const double pivot = moments.pivot;
#pragma unroll
  for (const float value : values) {
    const double deviation = value - pivot;
    moments.sum += deviation;
    moments.squares = fma(deviation, deviation, moments.squares);
  }
}

template <class Codec>
__global__ void moments_kernel(Codec codec, const typename Codec::Stored* data, const __grid_constant__ Walk walk,
                               double scale, Moments<typename Codec::Value>* per_block) {
  using State = Moments<typename Codec::Value>;
  State moments;
  for_each_packet(
      codec, data, walk,
      [&](const auto& values) {
        if constexpr (std::is_same_v<typename Codec::Value, float>) {
          add_packet(moments, values);
        } else {
          for (const auto value : values) moments.add(value, scale);
        }
      },
      [&](auto value) { moments.add(value, scale); });
  moments.close();
  reduce_groups(moments, kBlockSize, [&](State& ours, const State& theirs) { ours.merge(theirs, scale); });
  if (threadIdx.x == 0) per_block[blockIdx.x] = moments;
}

template <class Codec>
__global__ void search_kernel(Codec codec, const typename Codec::Stored* data, const IndexedWalk walk,
                              const Matcher<typename Codec::Value> matcher, Counter* nearest) {
  int64_t best = matcher.count;
  for (int64_t i = thread_number(); i < matcher.count; i += thread_count()) {
    if (matcher.matches(value_at(codec, data, walk.memory.offset_at(i))))
      best = min(best, matcher.distance_to(walk.position.offset_at(i)));
  }
  if (best < matcher.count) atomicMin(nearest, static_cast<Counter>(best));
}

}  // namespace

Statistics CudaBackend::statistics(const Tensor& tensor, double scale) const {
  const Walk walk = Walk::in_memory_order(tensor.layout);
  return visit_codec(tensor.dtype, device_byte_tables(), [&]<class Codec>(Codec codec) {
    using State = Moments<typename Codec::Value>;
    const std::span per_block = mailbox<State>(scan_blocks(moments_kernel<Codec>, walk));
    launch("compute statistics", moments_kernel<Codec>, std::ssize(per_block), codec, stored_data<Codec>(tensor), walk,
           scale, per_block.data());
    State total;
    for (const State& block : per_block) total.merge(block, scale);
    return total.statistics(tensor.dtype, scale);
  });
}

int64_t CudaBackend::distance_to_match(const Tensor& tensor, const Search& search) const {
  const IndexedWalk walk(tensor.layout);
  int64_t distance = walk.memory.count;
  const Scratch nearest(std::as_bytes(std::span(&distance, 1)));
  visit_codec(tensor.dtype, device_byte_tables(), [&]<class Codec>(Codec codec) {
    launch("search", search_kernel<Codec>, scan_blocks(search_kernel<Codec>, walk.memory), codec,
           stored_data<Codec>(tensor), walk, Matcher<typename Codec::Value>(search, walk.memory.count),
           nearest.as<Counter>());
  });
  nearest.download(&distance);
  return distance;
}

}  // namespace tensorloupe::cuda
