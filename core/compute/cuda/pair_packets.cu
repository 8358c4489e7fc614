#include "core/compute/cuda/packets.cuh"
#include "core/compute/cuda/special_kernels.h"
#include "core/compute/pair_sums.h"
#include "core/compute/pair_walk.h"

namespace tensorloupe::cuda {
namespace {

constexpr int kRun = 8;  // Whole packets of each type.

template <class Codec>
struct Run {
  using P = Packet<Codec>;

  __device__ Run(const typename Codec::Stored* data, int64_t run) {
#pragma unroll
    for (int i = 0; i < kRun / P::kSize; ++i) packets[i] = P::at(data, run * kRun + i * P::kSize);
  }

  __device__ std::array<float, kRun> decode() const {
    std::array<float, kRun> values;
#pragma unroll
    for (int i = 0; i < kRun; ++i) values[i] = packets[i / P::kSize].decode({})[i % P::kSize];
    return values;
  }

  P packets[kRun / P::kSize];
};

// Both are row-major, so a thread meets places in order, and the first of equal errors is the one to keep. A run with
// anything that is not finite is only counted: the general kernel then does the job.
template <class A, class B, bool kIsTolerant>
__global__ void __launch_bounds__(kBlockSize)
    pair_packets_kernel(const typename A::Stored* a, const typename B::Stored* b, unsigned runs,
                        const Tolerance tolerance, PairSums* per_block) {
  PairSums sums;
  float peak = 0;
  float rounded_error = 0x1p-149F;  // The largest so far. A run that does not reach it needs no closer look.
  int differing = 0;
  int beyond = 0;
  int flushed = 0;
  Run<A> next_a(a, min(thread_number(), int64_t{runs} - 1));
  Run<B> next_b(b, min(thread_number(), int64_t{runs} - 1));
  const auto step = static_cast<unsigned>(thread_count());
  for (auto run = static_cast<unsigned>(thread_number()); run < runs; run += step) {
    const std::array<float, kRun> xs = next_a.decode();
    const std::array<float, kRun> ys = next_b.decode();
    // These arrive while the sums are made.
    next_a = Run<A>(a, min(run + step, runs - 1));
    next_b = Run<B>(b, min(run + step, runs - 1));
    float error = 0;
    float changed = 0;  // Counting takes an instruction less in f32.
    float least = fabsf(ys[0]);
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      peak = fmaxf(peak, fmaxf(fabsf(xs[i]), fabsf(ys[i])));
      error = fmaxf(error, fabsf(ys[i] - xs[i]));
      least = fminf(least, fabsf(ys[i]));
      changed += xs[i] != ys[i] ? 1.0F : 0.0F;
      const double x = xs[i];
      const double y = ys[i];
      const double d = y - x;
      if constexpr (kIsTolerant) beyond += fabs(d) > tolerance.absolute + tolerance.relative * fabs(x) ? 1 : 0;
      sums.sum_a += x;
      sums.sum_d += d;
      sums.aa = fma(x, x, sums.aa);
      sums.bb = fma(y, y, sums.bb);
      sums.ad = fma(x, d, sums.ad);
      sums.dd = fma(d, d, sums.dd);
    }
    differing += static_cast<int>(changed);
    if (least == 0) {
#pragma unroll
      for (int i = 0; i < kRun; ++i) flushed += ys[i] == 0 && xs[i] != 0 ? 1 : 0;
    }
    if (error < rounded_error) continue;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (fabsf(ys[i] - xs[i]) < error) continue;
      const double exact = fabs(double{ys[i]} - xs[i]);
      if (exact <= sums.largest_error) continue;
      sums.largest_error = exact;
      sums.worst = int64_t{run} * kRun + i;
    }
    rounded_error = error;
  }
  sums.peak = peak;
  sums.nonfinite = is_finite(sums.dd) ? 0 : 1;
  sums.differing = differing;
  sums.beyond_tolerance = kIsTolerant ? beyond : differing;
  sums.flushed = flushed;
  reduce_groups(sums, kBlockSize, [](PairSums& ours, const PairSums& theirs) { ours.merge(theirs); });
  if (threadIdx.x == 0) per_block[blockIdx.x] = sums;
}

}  // namespace

bool sum_pair_in_packets(const Tensor& a, const Tensor& b, const PairWalk& walk, PairSums& total) {
  if (!walk.a.memory.is_contiguous() || !walk.a.position.is_contiguous() || !walk.b.is_contiguous() ||
      walk.scale != 1 || walk.b.count == 0 || walk.b.count / kRun > INT32_MAX || walk.b.count % kRun != 0)
    return false;
  return visit_codec(a.dtype, nullptr, [&]<class A>(A) {
    return visit_codec(b.dtype, nullptr, [&]<class B>(B) {
      if constexpr (kIsWeightCodec<A> && kIsWeightCodec<B>) {
        const auto* xs = stored_data<A>(a) + walk.a.memory.offset;
        const auto* ys = stored_data<B>(b) + walk.b.offset;
        if (Packet<A>::lead(xs, 0) != 0 || Packet<B>::lead(ys, 0) != 0) return false;
        const int64_t runs = walk.b.count / kRun;
        const bool is_tolerant = walk.tolerance.absolute > 0 || walk.tolerance.relative > 0;
        const auto kernel = is_tolerant ? pair_packets_kernel<A, B, true> : pair_packets_kernel<A, B, false>;
        const std::span per_block = mailbox<PairSums>(blocks_to_fill_gpu(kernel, runs / 4));
        launch("compare", kernel, std::ssize(per_block), xs, ys, static_cast<unsigned>(runs), walk.tolerance,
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
