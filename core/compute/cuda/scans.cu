#include <vector>

#include "core/compute/binning.h"
#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/kernels.cuh"
#include "core/compute/matcher.h"
#include "core/compute/moments.h"

namespace tensorloupe::cuda {
namespace {

// Fewer threads for a small tensor, since each pays for a merge at the end.
int64_t scan_blocks(const Walk& walk) { return resident_blocks(walk.count / 32, kBlockSize); }

template <class Codec>
__global__ void moments_kernel(Codec codec, const typename Codec::Stored* data, const Walk walk, double scale,
                               Moments<typename Codec::Value>* per_block) {
  using State = Moments<typename Codec::Value>;
  State moments;
  for_each_value(codec, data, walk, [&](int64_t, auto value) { moments.add(value, scale); });
  moments.close();
  reduce_groups(moments, kBlockSize, [&](State& ours, const State& theirs) { ours.merge(theirs, scale); });
  if (threadIdx.x == 0) per_block[blockIdx.x] = moments;
}

template <class Codec>
__global__ void histogram_kernel(Codec codec, const typename Codec::Stored* data, const Walk walk,
                                 const Binning binning, Counter* slots) {
  __shared__ uint32_t counts[Binning::kMostBins + 2];
  for (int slot = threadIdx.x; slot < binning.bins + 2; slot += kBlockSize) counts[slot] = 0;
  __syncthreads();
  for_each_value(codec, data, walk, [&](int64_t, auto value) {
    if (is_finite(value)) atomicAdd(&counts[binning.slot(static_cast<double>(value))], 1);
  });
  __syncthreads();
  for (int slot = threadIdx.x; slot < binning.bins + 2; slot += kBlockSize) {
    if (counts[slot] != 0) atomicAdd(&slots[slot], counts[slot]);
  }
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
    std::vector<State> per_block(scan_blocks(walk));
    const Scratch scratch(per_block.size() * sizeof(State));
    launch("compute statistics", moments_kernel<Codec>, scan_blocks(walk), codec, stored_data<Codec>(tensor), walk,
           scale, scratch.as<State>());
    scratch.download(per_block.data());
    State total;
    for (const State& block : per_block) total.merge(block, scale);
    return total.statistics(tensor.dtype, scale);
  });
}

void CudaBackend::histogram(const Tensor& tensor, const Binning& binning, std::span<int64_t> slots) const {
  const Walk walk = Walk::in_memory_order(tensor.layout);
  const Scratch counters(std::as_bytes(slots));
  visit_codec(tensor.dtype, device_byte_tables(), [&]<class Codec>(Codec codec) {
    launch("compute a histogram", histogram_kernel<Codec>, scan_blocks(walk), codec, stored_data<Codec>(tensor), walk,
           binning, counters.as<Counter>());
  });
  counters.download(slots.data());
}

int64_t CudaBackend::distance_to_match(const Tensor& tensor, const Search& search) const {
  const IndexedWalk walk(tensor.layout);
  int64_t distance = walk.memory.count;
  const Scratch nearest(std::as_bytes(std::span(&distance, 1)));
  visit_codec(tensor.dtype, device_byte_tables(), [&]<class Codec>(Codec codec) {
    launch("search", search_kernel<Codec>, scan_blocks(walk.memory), codec, stored_data<Codec>(tensor), walk,
           Matcher<typename Codec::Value>(search, walk.memory.count), nearest.as<Counter>());
  });
  nearest.download(&distance);
  return distance;
}

}  // namespace tensorloupe::cuda
