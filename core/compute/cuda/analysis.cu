#include <vector>

#include "core/compute/cuda/cuda_backend.h"
#include "core/compute/cuda/kernels.cuh"
#include "core/compute/cuda/special_kernels.h"
#include "core/compute/element_jobs.h"
#include "core/compute/line_sums.h"
#include "core/compute/pair_walk.h"

namespace tensorloupe::cuda {
namespace {

template <class Job>
__global__ void job_kernel(const Job job, int64_t items) {
  for (int64_t i = thread_number(); i < items; i += thread_count()) job(i);
}

// Each line is shared by `parts` teams of `team` neighbouring threads.
__global__ void line_kernel(const ValueReader values, const LineWalk walk, int team, int64_t parts, LineSums* sums) {
  const int member = static_cast<int>(threadIdx.x) % team;
  const int64_t slot = thread_number() / team;
  const int64_t part = slot / walk.across.count;
  LineSums sum;
  if (part < parts) {
    const int64_t start = walk.across.offset_at(slot % walk.across.count);
    for (int64_t step = part * team + member; step < walk.along.count; step += parts * team)
      sum.add(values.at_offset(start + walk.along.offset_at(step)));
  }
  reduce_groups(sum, team, [](LineSums& ours, const LineSums& theirs) { ours.merge(theirs); });
  if (member == 0 && part < parts) sums[slot] = sum;
}

__global__ void merge_parts_kernel(LineSums* sums, int64_t lines, int64_t parts) {
  if (thread_number() >= lines) return;
  LineSums sum;
  for (int64_t part = 0; part < parts; ++part) sum.merge(sums[part * lines + thread_number()]);
  sums[thread_number()] = sum;
}

__global__ void pair_kernel(const ValueReader a, const ValueReader b, const PairWalk walk, PairSums* per_block) {
  PairSums sums{walk.scale};
  for (int64_t i = thread_number(); i < walk.b.count; i += thread_count()) {
    sums.add(a.at_offset(walk.a.memory.offset_at(i)), b.at_offset(walk.b.offset_at(i)), walk.tolerance,
             [&] { return walk.a.position.offset_at(i); });
  }
  reduce_groups(sums, kBlockSize, [](PairSums& ours, const PairSums& theirs) { ours.merge(theirs); });
  if (threadIdx.x == 0) per_block[blockIdx.x] = sums;
}

}  // namespace

const ByteTable* CudaBackend::tables() const { return device_byte_tables(); }

void CudaBackend::run(const ElementJob& job) const {
  std::visit(
      [&]<class Job>(const Job& work) {
        launch("process elements", job_kernel<Job>, resident_blocks(job.items, kBlockSize), work, job.items);
      },
      job.work);
}

void CudaBackend::sum_lines(const Tensor& tensor, const LineWalk& walk, std::span<LineSums> sums) const {
  constexpr int64_t kEnoughThreads = 1 << 18;
  constexpr int64_t kLeastShare = 16;
  const int64_t lines = walk.across.count;
  int team = 1;
  while (walk.lies_along_memory() && team < kBlockSize && team * kLeastShare < walk.along.count) team *= 2;
  const int64_t parts =
      std::max<int64_t>(1, std::min({kEnoughThreads / (lines * team), walk.along.count / (team * kLeastShare), 1024L}));
  const Scratch scratch(parts * sums.size_bytes());
  launch("sum rows or columns", line_kernel, divide_up(parts * lines * team, kBlockSize), ValueReader(tensor), walk,
         team, parts, scratch.as<LineSums>());
  if (parts > 1)
    launch("sum rows or columns", merge_parts_kernel, divide_up(lines, kBlockSize), scratch.as<LineSums>(), lines,
           parts);
  copy_bytes(std::as_writable_bytes(sums).data(), scratch.as<std::byte>(), static_cast<int64_t>(sums.size_bytes()));
}

PairSums CudaBackend::sum_pair(const Tensor& a, const Tensor& b, const PairWalk& walk) const {
  if (PairSums sums; sum_pair_in_packets(a, b, walk, sums)) return sums;
  std::vector<PairSums> per_block(resident_blocks(walk.b.count / 32, kBlockSize));
  const Scratch scratch(per_block.size() * sizeof(PairSums));
  launch("compare", pair_kernel, std::ssize(per_block), ValueReader(a), ValueReader(b), walk, scratch.as<PairSums>());
  scratch.download(per_block.data());
  PairSums total{walk.scale};
  for (const PairSums& block : per_block) total.merge(block);
  return total;
}

}  // namespace tensorloupe::cuda
