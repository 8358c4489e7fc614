#include "core/compute/binning.h"
#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/packets.cuh"

namespace tensorloupe::cuda {
namespace {

constexpr int kFewBins = 256;
constexpr int kCounters = (kFewBins + 3) * kWarpSize;
static_assert(kCounters >= Binning::kMostBins + 3);

// With few bins, each lane has counters of its own in its own bank, so no two threads of a warp wait for each other.
// What is not finite gets a slot after the last, since a branch for each value would keep their work from overlapping.
template <bool kHasFewBins, class Codec, class SlotOf>
__device__ void count_slots(const Codec& codec, const typename Codec::Stored* data, const Walk& walk, int bins,
                            Counter* slots, SlotOf slot_of) {
  __shared__ uint32_t counts[kCounters];
  int copies = kWarpSize;
  while (!kHasFewBins && (bins + 3) * copies > kCounters) copies /= 2;
  for (int i = threadIdx.x; i < (bins + 3) * copies; i += kBlockSize) counts[i] = 0;
  __syncthreads();
  uint32_t* own = counts + threadIdx.x % copies;
  const auto place_of = [&](auto value) {
    const int slot = slot_of(value);
    return (is_finite(value) ? slot : bins + 2) * copies;
  };
  for_each_packet(
      codec, data, walk,
      [&](const auto& values) {
        int places[Packet<Codec>::kSize];
#pragma unroll
        for (int i = 0; i < Packet<Codec>::kSize; ++i) places[i] = place_of(values[i]);
#pragma unroll
        for (const int place : places) atomicAdd(own + place, 1);
      },
      [&](auto value) { atomicAdd(own + place_of(value), 1); });
  __syncthreads();
  for (int slot = threadIdx.x; slot < bins + 2; slot += kBlockSize) {
    Counter total = 0;
    for (int copy = 0; copy < copies; ++copy) total += counts[slot * copies + (copy + slot) % copies];
    if (total != 0) atomicAdd(&slots[slot], total);
  }
}

template <class Codec, bool kIsPlain>
__global__ void histogram_kernel(Codec codec, const typename Codec::Stored* data, const __grid_constant__ Walk walk,
                                 Binning binning, Counter* slots) {
  if constexpr (kIsPlain) {  // True already. Saying so takes the other cases out of the loop.
    binning.of_magnitude = false;
    binning.key_shift = -1;
  }
  count_slots<false>(codec, data, walk, binning.bins, slots,
                     [&](auto value) { return binning.slot(static_cast<double>(value)); });
}

// The least 16-bit value above `slot`, or infinity. Ranks count from the most negative value.
template <class Codec>
__device__ uint16_t least_above(const Binning& binning, int slot) {
  constexpr int kInfinityBits = std::is_same_v<Codec, HalfCodec> ? 0x7C00 : 0x7F80;
  const auto bits_of = [](int rank) { return static_cast<uint16_t>(rank < 0 ? 0x8000 - rank : rank); };
  int low = -kInfinityBits;
  int high = kInfinityBits;
  while (high - low > 1) {
    const int middle = (low + high) >> 1;
    (binning.slot(Codec()(bits_of(middle))) > slot ? high : low) = middle;
  }
  return bits_of(high);
}

// Each lane has a copy of the borders in its own bank too.
constexpr int kBorderBytes = (kFewBins + 1) * kWarpSize * sizeof(uint32_t);

// The same counts without f64, whose conversions are slower than memory for 16-bit values: f32 finds the nearest
// border between slots, and the border's own value says on which side.
template <class Codec>
__global__ void borders_kernel(Codec codec, const uint16_t* data, const __grid_constant__ Walk walk, Binning binning,
                               Counter* slots) {
  extern __shared__ float borders[];
  for (int i = threadIdx.x; i <= binning.bins; i += kBlockSize) {
    const float border = codec(least_above<Codec>(binning, i));
    for (int lane = 0; lane < kWarpSize; ++lane) borders[i * kWarpSize + (lane + i) % kWarpSize] = border;
  }
  const float* own = borders + threadIdx.x % kWarpSize;
  const auto scale = static_cast<float>(1 / (binning.high - binning.low));
  const auto shift = static_cast<float>(-binning.low / (binning.high - binning.low));
  const auto bins = static_cast<float>(binning.bins);
  count_slots<true>(codec, data, walk, binning.bins, slots, [&](float value) {
    const int border = __float_as_int(fmaf(__saturatef(fmaf(value, scale, shift)), bins, 0x1p23F)) - 0x4B000000;
    return border + (value >= own[border * kWarpSize] ? 1 : 0);
  });
}

template <class Codec>
bool has_room_for_borders() {
  static const bool has_room = [] {
    int most = 0;
    check(cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, cuda_status().index), "size a kernel");
    if (most < kBorderBytes + kCounters * static_cast<int>(sizeof(uint32_t))) return false;
    check(cudaFuncSetAttribute(borders_kernel<Codec>, cudaFuncAttributeMaxDynamicSharedMemorySize, kBorderBytes),
          "size a kernel");
    return true;
  }();
  return has_room;
}

// Whether f32 comes well within half a bin.
bool suits_borders(const Binning& binning) {
  const double width = binning.high - binning.low;
  return binning.bins <= kFewBins && width > 1e-30 && width < 1e30 && std::abs(binning.low) < 1000 * width;
}

}  // namespace

void CudaBackend::histogram(const Tensor& tensor, const Binning& binning, std::span<int64_t> slots) const {
  const Walk walk = Walk::in_memory_order(tensor.layout);
  const Scratch counters(std::as_bytes(slots));
  visit_codec(tensor.dtype, device_byte_tables(), [&]<class Codec>(Codec codec) {
    const bool is_plain = !binning.of_magnitude && binning.key_shift < 0;
    auto kernel = is_plain ? histogram_kernel<Codec, kIsWeightCodec<Codec>> : histogram_kernel<Codec, false>;
    size_t shared_bytes = 0;
    if constexpr (kIsHalfWidth<Codec>) {
      if (is_plain && suits_borders(binning) && has_room_for_borders<Codec>()) {
        kernel = borders_kernel<Codec>;
        shared_bytes = kBorderBytes;
      }
    }
    enqueue("compute a histogram", kernel, {scan_blocks(kernel, walk, shared_bytes), shared_bytes}, codec,
            stored_data<Codec>(tensor), walk, binning, counters.as<Counter>());
  });
  counters.download(slots.data());
}

}  // namespace tensorloupe::cuda
