#include "core/compute/cuda/packets.cuh"
#include "core/compute/cuda/special_kernels.h"
#include "core/compute/pair_sums.h"
#include "core/compute/pair_walk.h"

namespace tensorloupe::cuda {
namespace {

constexpr int kRun = 8;  // Whole packets of each type.

template <class Codec>
__device__ std::array<float, kRun> run_at(const typename Codec::Stored* data, int64_t offset) {
  using P = Packet<Codec>;
  std::array<float, kRun> run;
#pragma unroll
  for (int first = 0; first < kRun; first += P::kSize) {
    const typename P::Values values = P::at(data, offset + first).decode({});
#pragma unroll
    for (int i = 0; i < P::kSize; ++i) run[first + i] = values[i];
  }
  return run;
}

// Both are row-major, so a thread meets places in order, and the first of equal errors is the one to keep. A run with
// anything that is not finite is only counted: the general kernel then does the job.
template <class A, class B>
__global__ void __launch_bounds__(kBlockSize)
    pair_packets_kernel(const typename A::Stored* a, const typename B::Stored* b, int64_t runs,
                        const Tolerance tolerance, PairSums* per_block) {
  PairSums sums;
  const bool is_tolerant = tolerance.absolute > 0 || tolerance.relative > 0;
  float peak = 0;
  int differing = 0;
  int beyond = 0;
  int flushed = 0;
  for (int64_t run = thread_number(); run < runs; run += thread_count()) {
    const std::array<float, kRun> xs = run_at<A>(a, run * kRun);
    const std::array<float, kRun> ys = run_at<B>(b, run * kRun);
    int worst = -1;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      peak = max_or_nan(peak, max_or_nan(fabsf(xs[i]), fabsf(ys[i])));
      differing += xs[i] != ys[i] ? 1 : 0;
      flushed += ys[i] == 0 && xs[i] != ys[i] ? 1 : 0;
      const double x = xs[i];
      const double y = ys[i];
      const double d = y - x;
      if (is_tolerant) beyond += fabs(d) > tolerance.absolute + tolerance.relative * fabs(x) ? 1 : 0;
      if (fabs(d) > sums.largest_error) {
        sums.largest_error = fabs(d);
        worst = i;
      }
      sums.sum_a += x;
      sums.sum_d += d;
      sums.aa = fma(x, x, sums.aa);
      sums.bb = fma(y, y, sums.bb);
      sums.ad = fma(x, d, sums.ad);
      sums.dd = fma(d, d, sums.dd);
    }
    if (worst >= 0) sums.worst = run * kRun + worst;
  }
  sums.peak = peak;
  sums.nonfinite = is_finite(peak) ? 0 : 1;
  sums.differing = differing;
  sums.beyond_tolerance = is_tolerant ? beyond : differing;
  sums.flushed = flushed;
  reduce_groups(sums, kBlockSize, [](PairSums& ours, const PairSums& theirs) { ours.merge(theirs); });
  if (threadIdx.x == 0) per_block[blockIdx.x] = sums;
}

}  // namespace

bool sum_pair_in_packets(const Tensor& a, const Tensor& b, const PairWalk& walk, PairSums& total) {
  if (!walk.a.memory.is_contiguous() || !walk.a.position.is_contiguous() || !walk.b.is_contiguous() ||
      walk.scale != 1 || walk.b.count % kRun != 0)
    return false;
  return visit_codec(a.dtype, nullptr, [&]<class A>(A) {
    return visit_codec(b.dtype, nullptr, [&]<class B>(B) {
      if constexpr (kIsWeightCodec<A> && kIsWeightCodec<B>) {
        const auto* xs = stored_data<A>(a) + walk.a.memory.offset;
        const auto* ys = stored_data<B>(b) + walk.b.offset;
        if (Packet<A>::lead(xs, 0) != 0 || Packet<B>::lead(ys, 0) != 0) return false;
        const int64_t runs = walk.b.count / kRun;
        const std::span per_block = mailbox<PairSums>(blocks_to_fill_gpu(pair_packets_kernel<A, B>, runs / 4));
        launch("compare", pair_packets_kernel<A, B>, std::ssize(per_block), xs, ys, runs, walk.tolerance,
               per_block.data());
        total = {.finite = walk.b.count};
        for (const PairSums& block : per_block) total.merge(block);
        return total.nonfinite == 0;
      } else {
        return false;
      }
    });
  });
}

}  // namespace tensorloupe::cuda
