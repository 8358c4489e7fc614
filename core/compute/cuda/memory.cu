#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/kernels.cuh"
#include "core/compute/cuda/special_kernels.h"
#include "core/tensor/casting.h"

namespace tensorloupe::cuda {
namespace {

template <class Word>
__global__ void copy_kernel(Word* to, const Walk to_walk, const Word* from, const Walk from_walk, int64_t first,
                            int64_t end) {
  for (int64_t i = first + thread_number(); i < end; i += thread_count())
    to[to_walk.offset_at(i)] = from[from_walk.offset_at(i)];
}

__global__ void cast_kernel(const Caster caster, int64_t count, Counter* total) {
  Counter misfits = 0;
  for (int64_t i = thread_number(); i < count; i += thread_count()) misfits += caster(i) ? 0 : 1;
  if (misfits != 0) atomicAdd(total, misfits);
}

// From a float of 8 or 16 bits to f32, where every value fits.
__global__ void widen_kernel(const Caster caster, int64_t count) {
  static_assert(kBlockSize == 256);
  __shared__ uint32_t of_byte[256];
  if (caster.from.bits == 8) of_byte[threadIdx.x] = cast_bits(caster.from, caster.to, threadIdx.x);
  __syncthreads();
  auto* target = reinterpret_cast<uint32_t*>(caster.target);
  const bool is_bf16 = caster.from.exponent_bits == caster.to.exponent_bits;
#pragma unroll 4
  for (int64_t i = thread_number(); i < count; i += thread_count()) {
    if (caster.from.bits == 8) {
      target[i] = of_byte[__ldg(caster.source + i)];
      continue;
    }
    const uint16_t bits = __ldg(reinterpret_cast<const uint16_t*>(caster.source) + i);
    const float value = is_bf16 ? BrainFloatCodec()(bits) : HalfCodec()(bits);
    target[i] = isnan(value) ? cast_bits(caster.from, caster.to, bits) : __float_as_uint(value);
  }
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
  if (count == from_walk.count && copy_in_tiles(dtype, to, to_walk, from, from_walk)) return;
  visit_word(dtype, [&]<class Word>(Word) {
    launch("copy elements", copy_kernel<Word>, resident_blocks(count, kBlockSize), reinterpret_cast<Word*>(to), to_walk,
           reinterpret_cast<const Word*>(from), from_walk, first, first + count);
  });
}

int64_t CudaBackend::cast_elements(const Caster& caster, int64_t count) const {
  if (caster.from.kind == Kind::floating && caster.to.kind == Kind::floating && caster.to.bits == 32 &&
      (caster.from.bits == 8 || caster.from.bits == 16)) {
    launch("convert elements", widen_kernel, blocks_to_fill_gpu(widen_kernel, count), caster, count);
    return 0;
  }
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
  const auto pick = [&](uint64_t* slots) {
    visit_word(tensor.dtype, [&]<class Word>(Word) {
      launch("read elements", gather_kernel<Word>, resident_blocks(std::ssize(offsets), kBlockSize),
             reinterpret_cast<const Word*>(tensor.storage.data()), slots, std::ssize(offsets));
    });
  };
  if (offsets.size_bytes() <= kMailboxBytes) {
    const std::span slots = mailbox<uint64_t>(std::ssize(offsets));
    std::ranges::copy(offsets, slots.begin());
    pick(slots.data());
    std::ranges::copy(slots, bits.begin());
    return;
  }
  const Scratch slots(std::as_bytes(offsets));
  pick(slots.as<uint64_t>());
  slots.download(bits.data());
}

}  // namespace tensorloupe::cuda
