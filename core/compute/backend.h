#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/compute/color_scale.h"
#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

struct Binning;
struct Caster;
struct ElementJob;
struct FillRule;
struct IndexedWalk;
struct LaneJob;
struct LineSums;
struct LineWalk;
struct PairSums;
struct PairWalk;
struct Product;
struct ProgramRun;
struct ReadPattern;
struct Reduction;
struct Reflection;
struct Search;
struct Statistics;
struct TimedReads;
struct Walk;

// `count` lines of `bytes` each, which begin `pitch` bytes apart.
struct Lines {
  std::byte* data;
  int64_t bytes;
  int64_t count;
  int64_t pitch;
};

// Fills `out` with the bytes from `offset` on. Several threads may call it at once.
using ReadAt = std::function<void(int64_t offset, std::span<std::byte> out)>;

// The operations that each device provides. Call them through the free functions beside this file, which check
// arguments and handle empty tensors. All may be called from any thread, and have finished when they return.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual int64_t memory_bytes() const = 0;
  virtual Storage allocate(int64_t bytes) const = 0;
  // For memory that the library's callers use on streams of their own: freeing it waits for the whole device.
  virtual Storage allocate_for_caller(int64_t bytes) const { return allocate(bytes); }
  virtual std::function<Storage(int64_t)> make_arena(CudaStream /*stream*/) const {
    return [this](int64_t bytes) { return allocate(bytes); };
  }
  // How much freed memory allocate() may keep for reuse.
  virtual void keep_freed_memory(int64_t /*bytes*/) const {}
  virtual void wait_for(CudaStream /*stream*/) const {}

  // With a stream, the GPU only queues it.
  virtual void set_bytes(const Lines& lines, uint8_t value, std::optional<CudaStream> stream) const = 0;
  // Returns how many elements did not come near.
  virtual int64_t cast_elements(const Caster& caster, int64_t count) const = 0;
  // `count` values fill whole blocks.
  virtual void decode_blocks(DType dtype, const std::byte* blocks, int64_t count, float* values) const = 0;
  // Between this device and the host, or within this device.
  virtual void copy_bytes(std::byte* to, const std::byte* from, int64_t bytes) const = 0;
  virtual void read_into(const Storage& to, const ReadAt& read) const = 0;

  // Steps `first` to `first + count` of both walks.
  virtual void copy_elements(DType dtype, std::byte* to, const Walk& to_walk, const std::byte* from,
                             const Walk& from_walk, int64_t first, int64_t count) const = 0;
  // `offsets` and `bits` are on the host.
  virtual void gather(const Tensor& tensor, std::span<const int64_t> offsets, std::span<uint64_t> bits) const = 0;
  virtual void fill(const Tensor& tensor, const IndexedWalk& walk, const FillRule& rule) const = 0;

  virtual Statistics statistics(const Tensor& tensor, double scale) const = 0;
  virtual void histogram(const Tensor& tensor, const Binning& binning, std::span<int64_t> slots) const = 0;
  // The element count, if nothing matches.
  virtual int64_t distance_to_match(const Tensor& tensor, const Search& search) const = 0;
  virtual void summarize(const Tensor& tensor, const Reduction& reduction) const = 0;
  // `cells` come from summarize; `shades` is on the host.
  virtual void shade(const Tensor& cells, const ColorScale& scale, std::span<Shade> shades) const = 0;

  // byte_tables(), in this device's memory.
  virtual const std::array<float, 256>* tables() const = 0;
  virtual void run(const ElementJob& job) const = 0;
  virtual void run(const LaneJob& job) const = 0;
  virtual void run(const ProgramRun& run) const = 0;
  virtual void multiply(const Product& product) const = 0;
  // For operands of f16 or bf16. False if they have to be widened first.
  virtual bool multiply_narrow(const Product& /*product*/) const { return false; }
  virtual void reflect(const Reflection& first, int steps) const = 0;
  // `sums` is on the host, and starts empty.
  virtual void sum_lines(const Tensor& tensor, const LineWalk& walk, std::span<LineSums> sums) const = 0;
  virtual PairSums sum_pair(const Tensor& a, const Tensor& b, const PairWalk& walk) const = 0;

  // Every byte of `ones` is 1.
  virtual TimedReads time_reads(const Storage& ones, const ReadPattern& pattern) const = 0;
  // Empty for a device without shared memory. `repeats` is a multiple of 8.
  virtual std::optional<TimedReads> time_shared_reads(const ReadPattern& pattern, int64_t repeats) const = 0;
};

// Fails if the device is not there.
const Backend& backend_for(Device device);
// Before touching memory that a caller of the library may have ordered on a stream.
void wait_for_stream(const Storage& storage);

struct CudaStatus {
  bool available = false;
  std::string detail;  // The GPU's name, or why there is none.
  int index = 0;       // The one GPU in use: whichever was current when CUDA was first needed.
};

// The first call starts CUDA.
const CudaStatus& cuda_status();

// "auto", "cuda" or "cpu".
Device choose_device(std::string_view request);

const Backend& cpu_backend();
const Backend& cuda_backend();

}  // namespace tensorloupe
