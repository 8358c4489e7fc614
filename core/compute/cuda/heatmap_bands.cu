#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "core/compute/cuda/packets.cuh"
#include "core/compute/cuda/special_kernels.h"
#include "core/compute/reduction.h"

// A block takes a band of cells that lie side by side. Each thread first folds one packet's columns through all the
// band's lines, so every read is whole and aligned wherever the cells' borders fall. Only then are columns folded.
namespace tensorloupe::cuda {
namespace {

__host__ __device__ constexpr int padded(int column) { return column + column / kWarpSize; }

// The bounds of 16-bit columns, two to an instruction. That leaves registers for twice as many reads on their way.
template <class Codec>
__device__ void bound_in_pairs(const uint16_t* data, int64_t offset, int64_t stride, int64_t lines,
                               Cell<float>* columns) {
  using P = Packet<Codec>;
  using Pairs = Vector<std::conditional_t<std::is_same_v<Codec, HalfCodec>, __half2, __nv_bfloat162>>;
  constexpr int kInFlight = 8;
  Pairs low;
  Pairs high;
  for (int64_t line = 0; line < lines; line += kInFlight) {
    Pairs fetched[kInFlight];
#pragma unroll
    for (int i = 0; i < kInFlight; ++i)
      reinterpret_cast<P&>(fetched[i]) = P::at(data, offset + min(line + i, lines - 1) * stride);
    if (line == 0) low = high = fetched[0];
#pragma unroll
    for (const Pairs& pairs : fetched) {
#pragma unroll
      for (int i = 0; i < P::kSize / 2; ++i) {
        low.elements[i] = __hmin2(low.elements[i], pairs.elements[i]);
        high.elements[i] = __hmax2_nan(high.elements[i], pairs.elements[i]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < P::kSize; ++i) {
    columns[i].low = i % 2 == 0 ? __low2float(low.elements[i / 2]) : __high2float(low.elements[i / 2]);
    columns[i].high = i % 2 == 0 ? __low2float(high.elements[i / 2]) : __high2float(high.elements[i / 2]);
  }
}

template <class Codec, bool kWithSum>
__global__ void __launch_bounds__(kBlockSize)
    band_kernel(const Codec codec, const typename Codec::Stored* __restrict__ data,
                const __grid_constant__ Reduction reduction, int cells_per_band, int bands_per_line) {
  using P = Packet<Codec>;
  constexpr int kColumns = padded(kBlockSize * P::kSize);
  __shared__ float lows[kColumns];
  __shared__ float highs[kColumns];
  __shared__ double sums[kWithSum ? kColumns : 1];

  const Reduction::Axis& outer = reduction.outer;
  const Bins& bins = reduction.inner.bins;
  const int64_t outer_cell = blockIdx.x / bands_per_line;
  const int64_t first_cell = int64_t{blockIdx.x % bands_per_line} * cells_per_band;
  const int64_t lines = outer.bins.edge(outer_cell + 1) - outer.bins.edge(outer_cell);
  const int64_t stride = outer.walk.strides[0];
  const int64_t corner = outer.walk.offset + outer.bins.edge(outer_cell) * stride + reduction.inner.walk.offset;
  const int64_t first = bins.edge(first_cell);
  const int64_t end = bins.edge(first_cell + cells_per_band);
  const int64_t start = first - P::lead(data, corner + first);
  const int64_t own = start + threadIdx.x * P::kSize;

  Cell<float> columns[P::kSize];
  const bool is_square = reduction.summary == Summary::rms;
  const auto add = [&](Cell<float>& column, float value) {
    column.low = fminf(column.low, value);
    column.high = max_or_nan(column.high, value);
    if constexpr (kWithSum) column.sum.add(value, is_square);
  };
  const auto add_packet = [&](const P& packet) {
    const typename P::Values values = packet.decode(codec);
#pragma unroll
    for (int i = 0; i < P::kSize; ++i) add(columns[i], values[i]);
  };
  // A packet may take in a neighbouring band's columns, which go unused, but nothing outside the bins,
  // where there may be no memory.
  const bool has_packet = own < end && own >= bins.first && own + P::kSize <= bins.end && lines > 0;
  if constexpr (kIsHalfWidth<Codec> && !kWithSum) {
    if (has_packet) bound_in_pairs<Codec>(data, corner + own, stride, lines, columns);
  } else if (has_packet) {
    int64_t offset = corner + own;
    int64_t left = lines;
    for (; left >= P::kInFlight; left -= P::kInFlight, offset += P::kInFlight * stride) {
      P fetched[P::kInFlight];
#pragma unroll
      for (int i = 0; i < P::kInFlight; ++i) fetched[i] = P::at(data, offset + i * stride);
#pragma unroll
      for (const P& packet : fetched) add_packet(packet);
    }
    if constexpr (P::kInFlight > 1) {
      for (; left > 0; --left, offset += stride) add_packet(P::at(data, offset));
    }
  }
#pragma unroll
  for (int i = 0; i < P::kSize; ++i) {
    const int place = padded(static_cast<int>(threadIdx.x) * P::kSize + i);
    lows[place] = columns[i].low;
    highs[place] = columns[i].high;
    if constexpr (kWithSum) sums[place] = columns[i].sum.total;
  }
  __syncthreads();

  // The columns at either end of the bins that fill no packet.
  const int64_t packed_first = start < bins.first ? start + P::kSize : start;
  const int64_t packed_end = start + (bins.end - start) / P::kSize * P::kSize;
  if (first < packed_first || end > packed_end) {
    const int64_t column = threadIdx.x < P::kSize ? start + threadIdx.x : packed_end + threadIdx.x - P::kSize;
    const bool is_loose = threadIdx.x < P::kSize ? column < packed_first : threadIdx.x < 2 * P::kSize;
    if (is_loose && column >= first && column < end) {
      Cell<float> cell;
      for (int64_t line = 0; line < lines; ++line) add(cell, value_at(codec, data, corner + column + line * stride));
      const int place = padded(static_cast<int>(column - start));
      lows[place] = cell.low;
      highs[place] = cell.high;
      if constexpr (kWithSum) sums[place] = cell.sum.total;
    }
    __syncthreads();
  }

  for (int64_t number = first_cell + threadIdx.x; number < min(first_cell + cells_per_band, bins.cells);
       number += kBlockSize) {
    const auto from = static_cast<int>(bins.edge(number) - start);
    const auto to = static_cast<int>(bins.edge(number + 1) - start);
    Cell<float> cell;
    for (int column = from; column < to; ++column) {
      cell.low = fminf(cell.low, lows[padded(column)]);
      cell.high = max_or_nan(cell.high, highs[padded(column)]);
      if constexpr (kWithSum) cell.sum.total += sums[padded(column)];
    }
    reduction.cells(outer_cell, number) = cell.result(reduction.summary, (to - from) * lines);
  }
}

template <class Codec, bool kWithSum>
bool try_bands(const Codec& codec, const typename Codec::Stored* data, const Reduction& reduction) {
  using P = Packet<Codec>;
  constexpr int64_t kWidth = kBlockSize * P::kSize;
  constexpr int64_t kEnoughBlocks = 128;
  constexpr int64_t kShortWork = 256;
  const auto& [outer, inner, summary, cells] = reduction;
  const int64_t size = inner.bins.largest_size();
  const int64_t lines = outer.bins.largest_size();
  const bool lines_align = outer.walk.rank == 1 && outer.walk.strides[0] % P::kSize == 0;
  if (!inner.walk.is_contiguous() || !lines_align || !has_packets(codec, data) || lines < 2 || size > kWidth / 4 ||
      inner.bins.end - inner.bins.first < kWidth / 8)
    return false;
  // Room for a packet's lead is needed only if a band can begin inside a packet.
  const int64_t origin = outer.walk.offset + inner.walk.offset + inner.bins.first;
  const bool bands_align = P::lead(data, origin) == 0 && inner.bins.per_cells == 1 && inner.bins.skipped == 0 &&
                           kWidth / size * size % P::kSize == 0;
  const int64_t bands = divide_up(inner.bins.cells, (bands_align ? kWidth : kWidth - P::kSize) / size);
  const int64_t cells_per_band = bands_align ? kWidth / size : divide_up(inner.bins.cells, bands);
  const int64_t blocks = bands * outer.bins.cells;
  if (blocks > INT32_MAX || (blocks < kEnoughBlocks && lines > kShortWork)) return false;
  launch("summarize", band_kernel<Codec, kWithSum>, blocks, codec, data, reduction, static_cast<int>(cells_per_band),
         static_cast<int>(bands));
  return true;
}

}  // namespace

bool summarize_in_bands(const Tensor& tensor, const Reduction& reduction) {
  return visit_codec(tensor.dtype, nullptr, [&]<class Codec>(Codec codec) {
    if constexpr (kIsWeightCodec<Codec>) {
      if (reduction.needs_sum()) return try_bands<Codec, true>(codec, stored_data<Codec>(tensor), reduction);
    }
    if constexpr (kIsWeightCodec<Codec> || std::is_same_v<Codec, BlockCodec>) {
      if (!reduction.needs_sum()) return try_bands<Codec, false>(codec, stored_data<Codec>(tensor), reduction);
    }
    return false;
  });
}

}  // namespace tensorloupe::cuda
