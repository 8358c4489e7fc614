#include "core/compute/survey.h"

#include "core/compute/cpu/parallel.h"
#include "core/compute/quantized.h"
#include "core/compute/streaming.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {

Survey::Survey(const Tensor& matrix) {
  const bool is_on_host = matrix.device() == Device::cpu;
  // On the host, a slab that stays in a core's cache serves all three.
  const bool is_whole = !is_streamed(matrix.storage) && (!is_on_host || matrix.layout.count() <= cpu::kGrain);
  const auto read_all = [](const Tensor& stored) {
    const Tensor part =
        is_block_type(stored.dtype) && stored.device() == Device::cpu && stored.layout.is_dense(Order::row_major)
            ? decoded(stored)
            : stored;
    Statistics figures = compute_statistics(part);
    return std::pair(figures, std::array{sum_lines(part, 0), sum_lines(part, 1)});
  };
  if (is_whole) {
    std::tie(statistics, lines) = read_all(matrix);
    return;
  }
  for (const int axis : {0, 1}) lines.at(axis).resize(matrix.layout.shape[axis]);
  const std::vector<Slab> slabs = is_streamed(matrix.storage)
                                      ? slabs_of(matrix.layout, slab_elements(matrix), skippable_elements(matrix))
                                      : slabs_of(matrix.layout, 2 * cpu::kGrain, cpu::kGrain);
  for_each_piece(matrix.device(), std::ssize(slabs), [&](int64_t piece, Device device) -> Sequel {
    const Slab& slab = slabs[piece];
    return [&, part = read_all(slab_in_memory(matrix, slab, device))] {
      statistics.merge(part.first);
      for (const int axis : {0, 1}) {
        for (int64_t i = 0; i < slab.shape[axis]; ++i)
          lines.at(axis)[slab.origin[axis] + i].merge(part.second.at(axis)[i]);
      }
    };
  });
}

}  // namespace tensorloupe
