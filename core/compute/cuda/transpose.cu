#include "core/compute/cuda/packets.cuh"
#include "core/compute/cuda/special_kernels.h"
#include "core/compute/transposition.h"
#include "tensorloupe/tensor_wrap.h"

namespace tensorloupe::cuda {
namespace {

// Lines of 256 bytes, as far as shared memory allows: shorter ones waste the bursts of DRAM.
template <class Word>
constexpr int kTile = std::clamp<int>(256 / sizeof(Word), 32, 128);

// to(y, x) = from(x, y), a tile at a time through shared memory, so that both sides go along their lines.
template <class Word>
__global__ void __launch_bounds__(kBlockSize) transpose_kernel(PitchedWrap<Word, 2> to, PitchedWrap<const Word, 2> from,
                                                               int64_t width, int64_t height, bool is_aligned) {
  constexpr int kSide = kTile<Word>;
  constexpr int kSize = 16 / sizeof(Word);
  constexpr int kAcross = kSide / kSize;
  constexpr int kEach = kSide * kAcross / kBlockSize;
  // One more word, so that a column spreads over the banks.
  __shared__ Word tile[kSide][kSide + (sizeof(Word) < 4 ? 4 / sizeof(Word) : 1)];
  const int64_t tiles_across = divide_up(width, kSide);
  const int64_t left = blockIdx.x % tiles_across * kSide;
  const int64_t top = blockIdx.x / tiles_across * kSide;
  if (!is_aligned || left + kSide > width || top + kSide > height) {
    for (int i = threadIdx.x; i < kSide * kSide; i += kBlockSize) {
      if (left + i / kSide < width && top + i % kSide < height)
        tile[i / kSide][i % kSide] = from(left + i / kSide, top + i % kSide);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < kSide * kSide; i += kBlockSize) {
      if (top + i / kSide < height && left + i % kSide < width)
        to(top + i / kSide, left + i % kSide) = tile[i % kSide][i / kSide];
    }
    return;
  }
  const int place = threadIdx.x % kAcross * kSize;
  const auto line = [](int turn) { return static_cast<int>(threadIdx.x + turn * kBlockSize) / kAcross; };
  Vector<Word> vectors[kEach];
#pragma unroll
  for (int turn = 0; turn < kEach; ++turn)
    vectors[turn] =
        __builtin_bit_cast(Vector<Word>, *reinterpret_cast<const uint4*>(&from(left + line(turn), top + place)));
#pragma unroll
  for (int turn = 0; turn < kEach; ++turn) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) tile[line(turn)][place + i] = vectors[turn].elements[i];
  }
  __syncthreads();
#pragma unroll
  for (int turn = 0; turn < kEach; ++turn) {
    Vector<Word> vector;
#pragma unroll
    for (int i = 0; i < kSize; ++i) vector.elements[i] = tile[place + i][line(turn)];
    *reinterpret_cast<uint4*>(&to(top + line(turn), left + place)) = __builtin_bit_cast(uint4, vector);
  }
}

}  // namespace

bool copy_in_tiles(DType dtype, std::byte* to, const Walk& to_walk, const std::byte* from, const Walk& from_walk) {
  const std::optional<Transposition> job = Transposition::of(to_walk, from_walk);
  if (!job) return false;
  visit_word(dtype, [&]<class Word>(Word) {
    constexpr int64_t kBytes = sizeof(Word);
    auto* target = reinterpret_cast<Word*>(to) + to_walk.offset;
    const auto* source = reinterpret_cast<const Word*>(from) + from_walk.offset;
    const bool is_aligned = (reinterpret_cast<intptr_t>(target) | reinterpret_cast<intptr_t>(source) |
                             job->to_pitch * kBytes | job->from_pitch * kBytes) %
                                16 ==
                            0;
    launch("copy elements", transpose_kernel<Word>,
           divide_up(job->width, kTile<Word>) * divide_up(job->height, kTile<Word>),
           PitchedWrap<Word, 2>(target, job->to_pitch * kBytes),
           PitchedWrap<const Word, 2>(source, job->from_pitch * kBytes), job->width, job->height, is_aligned);
  });
  return true;
}

}  // namespace tensorloupe::cuda
