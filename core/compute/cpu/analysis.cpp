#include <vector>

#include "core/compute/cpu/blocks.h"
#include "core/compute/cpu/cpu_backend.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/cpu/simd_sums.h"
#include "core/compute/element_jobs.h"
#include "core/compute/line_sums.h"
#include "core/compute/pair_walk.h"

namespace tensorloupe::cpu {
namespace {

// Choosing the codec once a block costs nothing, and spares a loop for each pair of types.
template <class Value>
class BlockSource {
 public:
  explicit BlockSource(const Tensor& tensor) : tensor_(tensor) {}

  // At most kBlock values, valid until the next call. Value must hold the tensor's.
  const Value* read(const Walk& walk, int64_t first, int64_t end, int64_t extra_offset = 0) {
    return visit_codec(tensor_.dtype, byte_tables().data(), [&]<class Codec>(Codec codec) -> const Value* {
      if constexpr (std::is_same_v<typename Codec::Value, Value>) {
        return read_values(codec, tensor_, walk, first, end, extra_offset, buffer_.data());
      } else {
        std::ranges::transform(BlockReader(codec, tensor_).read(walk, first, end, extra_offset), buffer_.begin(),
                               [](auto value) { return static_cast<Value>(value); });
        return buffer_.data();
      }
    });
  }

 private:
  const Tensor& tensor_;
  alignas(64) std::array<Value, kBlock> buffer_;
};

bool reads_as_floats(DType dtype) {
  return visit_codec(dtype, nullptr, []<class Codec>(Codec) { return std::is_same_v<typename Codec::Value, float>; });
}

// LineSums for some lines, in the narrow form that vectors can add to.
template <int64_t kLines>
class NarrowLines {
 public:
  simd::NarrowSums sums() { return {words_[0].data(), words_[1].data(), words_[2].data(), words_[3].data()}; }

  void move_to(std::span<LineSums> sums) {
    constexpr int64_t kBetweenExponents = int64_t{1023 - 127} << 12;
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i].merge(
          {words_[0][i] + kBetweenExponents * words_[1][i], words_[1][i], words_[2][i], float_from_bits(words_[3][i])});
    words_ = {};
  }

 private:
  alignas(64) std::array<std::array<uint32_t, kLines>, 4> words_{};
};

// Stores cannot alias a copy, so its fields stay in registers.
template <class Job>
void run_items(const Job job, int64_t first, int64_t end) {
  for (int64_t i = first; i < end; ++i) job(i);
}

// It is bound by arithmetic, which wider vectors speed up several times.
__attribute__((target_clones("avx512f", "avx2", "default"))) void run_items(const BlockMisfitJob job, int64_t first,
                                                                            int64_t end) {
  for (int64_t i = first; i < end; ++i) job(i);
}

bool is_subnormal(float value) { return std::fpclassify(value) == FP_SUBNORMAL; }

template <class Value>
void sum_along_memory(const Tensor& tensor, const LineWalk& walk, std::span<LineSums> sums) {
  parallel_for(walk.across.count, divide_up(kGrain, walk.along.count), [&](int64_t first, int64_t end) {
    BlockSource<Value> source(tensor);
    for (int64_t line = first; line < end; ++line) {
      for (int64_t step = 0; step < walk.along.count; step += kBlock) {
        const int64_t length = std::min(kBlock, walk.along.count - step);
        const Value* values = source.read(walk.along, step, step + length, walk.across.offset_at(line));
        if constexpr (std::is_same_v<Value, float>) {
          NarrowLines<1> narrow;
          const bool has_subnormal = simd::add_to_line(values, length, narrow.sums());
          narrow.move_to(sums.subspan(line, 1));
          for (int64_t i = 0; has_subnormal && i < length; ++i) {
            if (is_subnormal(values[i])) sums[line].add(values[i]);
          }
        } else {
          for (int64_t i = 0; i < length; ++i) sums[line].add(values[i]);
        }
      }
    }
  });
}

template <class Value>
void sum_across_memory(const Tensor& tensor, const LineWalk& walk, std::span<LineSums> sums) {
  constexpr int64_t kBand = 1024;  // Whole blocks of every quantized type.
  parallel_for(walk.across.count, kBand, [&](int64_t first, int64_t end) {
    BlockSource<Value> source(tensor);
    NarrowLines<kBand> narrow;
    const std::span<LineSums> band = sums.subspan(first, end - first);
    for (int64_t step = 0; step < walk.along.count; ++step) {
      const Value* values = source.read(walk.across, first, end, walk.along.offset_at(step));
      if constexpr (std::is_same_v<Value, float>) {
        const bool has_subnormal = simd::add_to_lines(values, end - first, narrow.sums());
        for (size_t i = 0; has_subnormal && i < band.size(); ++i) {
          if (is_subnormal(values[i])) band[i].add(values[i]);
        }
        if ((step + 1) % simd::NarrowSums::kMostValues == 0) narrow.move_to(band);
      } else {
        for (size_t i = 0; i < band.size(); ++i) band[i].add(values[i]);
      }
    }
    narrow.move_to(band);
  });
}

template <class Value>
PairSums sum_pair_piece(const Tensor& a, const Tensor& b, const PairWalk& walk, int64_t first, int64_t end) {
  BlockSource<Value> from_a(a);
  BlockSource<Value> from_b(b);
  PairSums sums{walk.scale};
  const Tolerance tolerance = walk.tolerance;
  const bool is_in_order = walk.a.position.is_contiguous();
  for (int64_t step = first; step < end; step += kBlock) {
    const int64_t length = std::min(kBlock, end - step);
    const Value* x = from_a.read(walk.a.memory, step, step + length);
    const Value* y = from_b.read(walk.b, step, step + length);
    int64_t done = 0;
    if constexpr (std::is_same_v<Value, float>) {
      PairSums block;
      done = simd::finite_pair_sums(x, y, length, tolerance, block);
      const double error = std::exchange(block.largest_error, 0);
      const bool may_be_worst =
          error > sums.largest_error || (error == sums.largest_error && error > 0 && !is_in_order);
      for (int64_t i = 0; may_be_worst && i < done; ++i) {
        if (std::abs(double{y[i]} - x[i]) == error) sums.note_error(error, walk.a.position.offset_at(step + i));
      }
      sums.merge(block);
    }
    for (int64_t i = done; i < length; ++i)
      sums.add(x[i], y[i], tolerance, [&] { return walk.a.position.offset_at(step + i); });
  }
  return sums;
}

}  // namespace

const ByteTable* CpuBackend::tables() const { return byte_tables().data(); }

void CpuBackend::run(const ElementJob& job) const {
  std::visit(
      [&](const auto& work) {
        parallel_for(job.items, divide_up(kGrain / 4, job.reads_per_item),
                     [&work](int64_t first, int64_t end) { run_items(work, first, end); });
      },
      job.work);
}

void CpuBackend::sum_lines(const Tensor& tensor, const LineWalk& walk, std::span<LineSums> sums) const {
  if (reads_as_floats(tensor.dtype))
    return (walk.lies_along_memory() ? sum_along_memory<float> : sum_across_memory<float>)(tensor, walk, sums);
  (walk.lies_along_memory() ? sum_along_memory<double> : sum_across_memory<double>)(tensor, walk, sums);
}

PairSums CpuBackend::sum_pair(const Tensor& a, const Tensor& b, const PairWalk& walk) const {
  std::vector<PairSums> pieces(divide_up(walk.b.count, kGrain));
  const bool are_floats = reads_as_floats(a.dtype) && reads_as_floats(b.dtype) && walk.scale == 1;
  parallel_for(walk.b.count, kGrain, [&](int64_t first, int64_t end) {
    pieces[first / kGrain] = (are_floats ? sum_pair_piece<float> : sum_pair_piece<double>)(a, b, walk, first, end);
  });
  PairSums total{walk.scale};
  for (const PairSums& piece : pieces) total.merge(piece);
  return total;
}

}  // namespace tensorloupe::cpu
