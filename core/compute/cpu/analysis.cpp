#include <vector>

#include "core/compute/cpu/blocks.h"
#include "core/compute/cpu/cpu_backend.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/element_jobs.h"
#include "core/compute/line_sums.h"
#include "core/compute/pair_walk.h"

namespace tensorloupe::cpu {
namespace {

// At most kBlock values. Choosing the codec once a block costs nothing, and spares a loop for each pair of types.
void read_wide(const Tensor& tensor, const Walk& walk, int64_t first, int64_t end, int64_t extra_offset, double* out) {
  visit_codec(tensor.dtype, byte_tables().data(), [&](auto codec) {
    BlockReader reader(codec, tensor);
    std::ranges::transform(reader.read(walk, first, end, extra_offset), out,
                           [](auto value) { return static_cast<double>(value); });
  });
}

void sum_along_memory(const Tensor& tensor, const LineWalk& walk, std::span<LineSums> sums) {
  parallel_for(walk.across.count, divide_up(kGrain, walk.along.count), [&](int64_t first, int64_t end) {
    std::array<double, kBlock> values;
    for (int64_t line = first; line < end; ++line) {
      LineSums sum;
      for (int64_t step = 0; step < walk.along.count; step += kBlock) {
        const int64_t length = std::min(kBlock, walk.along.count - step);
        read_wide(tensor, walk.along, step, step + length, walk.across.offset_at(line), values.data());
        for (int64_t i = 0; i < length; ++i) sum.add(values[i]);
      }
      sums[line] = sum;
    }
  });
}

void sum_across_memory(const Tensor& tensor, const LineWalk& walk, std::span<LineSums> sums) {
  constexpr int64_t kBand = 256;  // A whole block of every quantized type.
  parallel_for(walk.across.count, kBand, [&](int64_t first, int64_t end) {
    std::array<double, kBand> values;
    for (int64_t step = 0; step < walk.along.count; ++step) {
      read_wide(tensor, walk.across, first, end, walk.along.offset_at(step), values.data());
      for (int64_t line = first; line < end; ++line) sums[line].add(values[line - first]);
    }
  });
}

}  // namespace

const ByteTable* CpuBackend::tables() const { return byte_tables().data(); }

void CpuBackend::run(const ElementJob& job) const {
  std::visit(
      [&](const auto& work) {
        parallel_for(job.items, divide_up(kGrain / 4, job.reads_per_item), [&work](int64_t first, int64_t end) {
          const auto local = work;  // Stores cannot alias this one, so its fields stay in registers.
          for (int64_t i = first; i < end; ++i) local(i);
        });
      },
      job.work);
}

void CpuBackend::sum_lines(const Tensor& tensor, const LineWalk& walk, std::span<LineSums> sums) const {
  (walk.lies_along_memory() ? sum_along_memory : sum_across_memory)(tensor, walk, sums);
}

PairSums CpuBackend::sum_pair(const Tensor& a, const Tensor& b, const PairWalk& walk) const {
  std::vector<PairSums> pieces(divide_up(walk.b.count, kGrain));
  parallel_for(walk.b.count, kGrain, [&](int64_t first, int64_t end) {
    std::array<double, kBlock> from_a;
    std::array<double, kBlock> from_b;
    PairSums sums{walk.scale};
    const Tolerance tolerance = walk.tolerance;
    for (int64_t step = first; step < end; step += kBlock) {
      const int64_t length = std::min(kBlock, end - step);
      read_wide(a, walk.a.memory, step, step + length, 0, from_a.data());
      read_wide(b, walk.b, step, step + length, 0, from_b.data());
      for (int64_t i = 0; i < length; ++i)
        sums.add(from_a[i], from_b[i], tolerance, [&] { return walk.a.position.offset_at(step + i); });
    }
    pieces[first / kGrain] = sums;
  });
  PairSums total{walk.scale};
  for (const PairSums& piece : pieces) total.merge(piece);
  return total;
}

}  // namespace tensorloupe::cpu
