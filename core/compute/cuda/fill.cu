#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/kernels.cuh"
#include "core/compute/cuda/special_kernels.h"
#include "core/compute/fill_rule.h"

namespace tensorloupe::cuda {
namespace {

// Neighbouring threads write neighbouring elements. Each jumps to its first draw, then leaps over all the others'
// draws.
template <class Word, bool kContiguous>
__global__ void random_kernel(Word* data, const Walk walk, const FillRule rule, Pcg32::Jump leap) {
  Pcg32 generator = rule.start;
  generator.advance(static_cast<uint64_t>(thread_number() * rule.draws_per_element()));
  for (int64_t i = thread_number(); i < walk.count; i += thread_count(), generator.advance(leap)) {
    data[kContiguous ? walk.offset + i : walk.offset_at(i)] = static_cast<Word>(rule.random_bits(generator));
  }
}

template <class Word>
__global__ void pattern_kernel(Word* data, const IndexedWalk walk, const FillRule rule) {
  for (int64_t i = thread_number(); i < walk.memory.count; i += thread_count()) {
    data[walk.memory.offset_at(i)] = static_cast<Word>(rule.patterned_bits(walk.position.offset_at(i)));
  }
}

}  // namespace

void CudaBackend::fill(const Tensor& tensor, const IndexedWalk& walk, const FillRule& rule) const {
  if (fill_in_packets(tensor, walk.memory, rule)) return;
  const int64_t blocks = resident_blocks(walk.memory.count, kBlockSize);
  visit_word(tensor.dtype, [&]<class Word>(Word) {
    auto* data = reinterpret_cast<Word*>(tensor.storage.data());
    if (rule.draws_per_element() == 0) {
      launch("initialize", pattern_kernel<Word>, blocks, data, walk, rule);
    } else {
      launch("initialize", walk.memory.is_contiguous() ? random_kernel<Word, true> : random_kernel<Word, false>, blocks,
             data, walk.memory, rule, rule.start.jump(blocks * kBlockSize * rule.draws_per_element()));
    }
  });
}

}  // namespace tensorloupe::cuda
