#include "core/compute/cpu/patterns.h"

#include <oneapi/tbb/enumerable_thread_specific.h>

#include "core/compute/cpu/blocks.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/streaming.h"

namespace tensorloupe::cpu {

std::vector<int64_t> count_patterns(const Tensor& tensor) {
  constexpr size_t kPatterns = size_t{1} << 16;
  tbb::enumerable_thread_specific<std::vector<int64_t>> tables(kPatterns);
  const auto count = [&](const Slab& /*slab*/, const Tensor& loaded) {
    const Walk walk = Walk::in_memory_order(loaded.layout);
    parallel_for(walk.count, kGrain, [&](int64_t first, int64_t end) {
      int64_t* table = tables.local().data();
      for_each_run(walk, first, end, [&, stride = walk.strides[0]](int64_t, int64_t offset, int64_t length) {
        const uint16_t* bits = reinterpret_cast<const uint16_t*>(loaded.storage.data()) + offset;
#pragma GCC unroll 8
        for (int64_t i = 0; i < length; ++i) ++table[bits[i * stride]];
      });
    });
    return true;
  };
  if (is_streamed(tensor.storage)) {
    for_each_slab(tensor, count, [](const Slab&, bool) {});
  } else {
    count({}, tensor);
  }
  std::vector<int64_t> total(kPatterns);
  for (const std::vector<int64_t>& table : tables) std::ranges::transform(total, table, total.begin(), std::plus());
  return total;
}

}  // namespace tensorloupe::cpu
