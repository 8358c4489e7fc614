#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/kernels.cuh"

namespace tensorloupe::cuda {
namespace {

template <class Word>
__global__ void copy_kernel(Word* to, const Walk to_walk, const Word* from, const Walk from_walk, int64_t first,
                            int64_t end) {
  for (int64_t i = first + thread_number(); i < end; i += thread_count())
    to[to_walk.offset_at(i)] = from[from_walk.offset_at(i)];
}

// Replaces each offset by the element there.
template <class Word>
__global__ void gather_kernel(const Word* data, uint64_t* slots, int64_t count) {
  for (int64_t i = thread_number(); i < count; i += thread_count()) slots[i] = data[slots[i]];
}

}  // namespace

cudaError_t probe_kernels() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, gather_kernel<uint8_t>);
}

void CudaBackend::copy_elements(DType dtype, std::byte* to, const Walk& to_walk, const std::byte* from,
                                const Walk& from_walk, int64_t first, int64_t count) const {
  visit_word(dtype, [&]<class Word>(Word) {
    launch("copy elements", copy_kernel<Word>, resident_blocks(count, kBlockSize), reinterpret_cast<Word*>(to), to_walk,
           reinterpret_cast<const Word*>(from), from_walk, first, first + count);
  });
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
