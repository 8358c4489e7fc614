#include "core/compute/cpu/blocks.h"
#include "core/compute/cpu/cpu_backend.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/fill_rule.h"

namespace tensorloupe::cpu {
namespace {

// The rule comes by value so that the compiler knows the stores cannot change it.
template <class Word>
void fill_random(Word* data, DType dtype, const Walk& walk, const FillRule rule, int64_t first, int64_t end) {
  Pcg32 generator = rule.start;
  generator.advance(static_cast<uint64_t>(first * rule.draws_per_element()));
  const Pcg32::Jump next_element = generator.jump(rule.draws_per_element());
  const int64_t stride = walk.strides[0];
  for_each_run(walk, first, end, [&](int64_t, int64_t offset, int64_t length) {
    const int64_t done =
        stride == 1 ? simd::fill_random(rule, generator, dtype, length, reinterpret_cast<std::byte*>(data + offset))
                    : 0;
    generator.advance(static_cast<uint64_t>(done * rule.draws_per_element()));
    for (int64_t i = done; i < length; ++i, generator.advance(next_element)) {
      data[offset + i * stride] = static_cast<Word>(rule.random_bits(generator));
    }
  });
}

template <class Word>
void fill_pattern(Word* data, const IndexedWalk& walk, const FillRule rule, int64_t first, int64_t end) {
  for_each_run(walk.memory, first, end, [&](int64_t step, int64_t offset, int64_t length) {
    for (int64_t i = 0; i < length; ++i) {
      data[offset + i * walk.memory.strides[0]] =
          static_cast<Word>(rule.patterned_bits(walk.position.offset_at(step + i)));
    }
  });
}

}  // namespace

void CpuBackend::fill(const Tensor& tensor, const IndexedWalk& walk, const FillRule& rule) const {
  visit_word(tensor.dtype, [&]<class Word>(Word) {
    auto* data = reinterpret_cast<Word*>(tensor.storage.data());
    parallel_for(walk.memory.count, kGrain, [&](int64_t first, int64_t end) {
      if (rule.draws_per_element() > 0) {
        fill_random(data, tensor.dtype, walk.memory, rule, first, end);
      } else {
        fill_pattern(data, walk, rule, first, end);
      }
    });
  });
}

}  // namespace tensorloupe::cpu
