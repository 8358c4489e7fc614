#pragma once

#include "core/compute/backend.h"

namespace tensorloupe::cuda {

class CudaBackend final : public Backend {
 public:
  int64_t memory_bytes() const override;
  Storage allocate(int64_t bytes) const override;
  Storage allocate_for_caller(int64_t bytes) const override;
  std::function<Storage(int64_t)> make_arena(CudaStream stream) const override;
  void keep_freed_memory(int64_t bytes) const override;
  void wait_for(CudaStream stream) const override;
  void set_bytes(const Lines& lines, uint8_t value, std::optional<CudaStream> stream) const override;
  int64_t cast_elements(const Caster& caster, int64_t count) const override;
  void decode_blocks(DType dtype, const std::byte* blocks, int64_t count, float* values) const override;
  void copy_bytes(std::byte* to, const std::byte* from, int64_t bytes) const override;
  void read_into(const Storage& to, const ReadAt& read) const override;
  void copy_elements(DType dtype, std::byte* to, const Walk& to_walk, const std::byte* from, const Walk& from_walk,
                     int64_t first, int64_t count) const override;
  void gather(const Tensor& tensor, std::span<const int64_t> offsets, std::span<uint64_t> bits) const override;
  void fill(const Tensor& tensor, const IndexedWalk& walk, const FillRule& rule) const override;
  Statistics statistics(const Tensor& tensor, double scale) const override;
  void histogram(const Tensor& tensor, const Binning& binning, std::span<int64_t> slots) const override;
  int64_t distance_to_match(const Tensor& tensor, const Search& search) const override;
  void summarize(const Tensor& tensor, const Reduction& reduction) const override;
  void shade(const Tensor& cells, const ColorScale& scale, std::span<Shade> shades) const override;
  const std::array<float, 256>* tables() const override;
  void run(const ElementJob& job) const override;
  void run(const LaneJob& job) const override;
  void run(const ProgramRun& run) const override;
  void multiply(const Product& product) const override;
  bool multiply_narrow(const Product& product) const override;
  void reflect(const Reflection& first, int steps) const override;
  void sum_lines(const Tensor& tensor, const LineWalk& walk, std::span<LineSums> sums) const override;
  PairSums sum_pair(const Tensor& a, const Tensor& b, const PairWalk& walk) const override;
  TimedReads time_reads(const Storage& ones, const ReadPattern& pattern) const override;
  std::optional<TimedReads> time_shared_reads(const ReadPattern& pattern, int64_t repeats) const override;
};

}  // namespace tensorloupe::cuda
