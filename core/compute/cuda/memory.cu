#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/kernels.cuh"
#include "core/tensor/casting.h"
#include "tensorloupe/tensor_wrap.h"

namespace tensorloupe::cuda {
namespace {

template <class Word>
__global__ void copy_kernel(Word* to, const Walk to_walk, const Word* from, const Walk from_walk, int64_t first,
                            int64_t end) {
  for (int64_t i = first + thread_number(); i < end; i += thread_count())
    to[to_walk.offset_at(i)] = from[from_walk.offset_at(i)];
}

constexpr int kTile = kWarpSize;

// to(y, x) = from(x, y), a tile at a time through shared memory, so that both sides go along their lines.
template <class Word>
__global__ void transpose_kernel(PitchedWrap<Word, 2> to, PitchedWrap<const Word, 2> from, int64_t width,
                                 int64_t height) {
  __shared__ Word tile[kTile][kTile + 1];  // One more, so that a column spreads over the banks.
  const int lane = static_cast<int>(threadIdx.x) % kTile;
  const int warp = static_cast<int>(threadIdx.x) / kTile;
  const int64_t tiles_across = divide_up(width, kTile);
  const int64_t left = blockIdx.x % tiles_across * kTile;
  const int64_t top = blockIdx.x / tiles_across * kTile;
  for (int i = warp; i < kTile; i += kBlockSize / kTile) {
    if (left + i < width && top + lane < height) tile[i][lane] = from(left + i, top + lane);
  }
  __syncthreads();
  for (int i = warp; i < kTile; i += kBlockSize / kTile) {
    if (top + i < height && left + lane < width) to(top + i, left + lane) = tile[lane][i];
  }
}

// Where the source is a matrix that lies across the target's lines, the target's pitch in elements.
std::optional<int64_t> transposing_pitch(const Walk& to, const Walk& from) {
  if (from.rank != 2 || from.strides[1] != 1 || std::min(from.sizes[0], from.sizes[1]) < kTile / 2) return std::nullopt;
  if (to.is_contiguous()) return from.sizes[0];
  if (to.rank == 2 && to.strides[0] == 1 && to.sizes[0] == from.sizes[0]) return to.strides[1];
  return std::nullopt;
}

__global__ void cast_kernel(const Caster caster, int64_t count, Counter* total) {
  Counter misfits = 0;
  for (int64_t i = thread_number(); i < count; i += thread_count()) misfits += caster(i) ? 0 : 1;
  if (misfits != 0) atomicAdd(total, misfits);
}

__global__ void decode_kernel(const BlockCodec codec, const uint8_t* blocks, int64_t count, float* values) {
  for (int64_t i = thread_number(); i < count; i += thread_count()) values[i] = value_at(codec, blocks, i);
}

// Replaces each offset by the element there.
template <class Word>
__global__ void gather_kernel(const Word* data, uint64_t* slots, int64_t count) {
  for (int64_t i = thread_number(); i < count; i += thread_count()) slots[i] = static_cast<uint64_t>(data[slots[i]]);
}

}  // namespace

cudaError_t probe_kernels() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, gather_kernel<uint8_t>);
}

void CudaBackend::copy_elements(DType dtype, std::byte* to, const Walk& to_walk, const std::byte* from,
                                const Walk& from_walk, int64_t first, int64_t count) const {
  visit_word(dtype, [&]<class Word>(Word) {
    auto* target = reinterpret_cast<Word*>(to);
    const auto* source = reinterpret_cast<const Word*>(from);
    const std::optional<int64_t> pitch = transposing_pitch(to_walk, from_walk);
    if (!pitch || count != from_walk.count) {
      launch("copy elements", copy_kernel<Word>, resident_blocks(count, kBlockSize), target, to_walk, source, from_walk,
             first, first + count);
      return;
    }
    constexpr int64_t kSize = sizeof(Word);
    const int64_t width = from_walk.sizes[0];
    const int64_t height = from_walk.sizes[1];
    launch("copy elements", transpose_kernel<Word>, divide_up(width, kTile) * divide_up(height, kTile),
           PitchedWrap<Word, 2>(target + to_walk.offset, *pitch * kSize),
           PitchedWrap<const Word, 2>(source + from_walk.offset, from_walk.strides[0] * kSize), width, height);
  });
}

int64_t CudaBackend::cast_elements(const Caster& caster, int64_t count) const {
  int64_t misfits = 0;
  const Scratch total(std::as_bytes(std::span(&misfits, 1)));
  launch("convert elements", cast_kernel, resident_blocks(count, kBlockSize), caster, count, total.as<Counter>());
  total.download(&misfits);
  return misfits;
}

void CudaBackend::decode_blocks(DType dtype, const std::byte* blocks, int64_t count, float* values) const {
  launch("decode blocks", decode_kernel, resident_blocks(count, kBlockSize), BlockCodec(dtype),
         reinterpret_cast<const uint8_t*>(blocks), count, values);
}

void CudaBackend::gather(const Tensor& tensor, std::span<const int64_t> offsets, std::span<uint64_t> bits) const {
  const Scratch slots(std::as_bytes(offsets));
  const auto count = static_cast<int64_t>(offsets.size());
  visit_word(tensor.dtype, [&]<class Word>(Word) {
    launch("read elements", gather_kernel<Word>, resident_blocks(count, kBlockSize),
           reinterpret_cast<const Word*>(tensor.storage.data()), slots.as<uint64_t>(), count);
  });
  slots.download(bits.data());
}

}  // namespace tensorloupe::cuda
