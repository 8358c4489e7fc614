#include <atomic>
#include <cstring>

#include "core/base/system.h"
#include "core/base/text.h"
#include "core/compute/cpu/blocks.h"
#include "core/compute/cpu/cpu_backend.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/cpu/transpose.h"
#include "core/tensor/casting.h"

namespace tensorloupe {

const Backend& cpu_backend() {
  static const cpu::CpuBackend backend;
  return backend;
}

namespace cpu {

int64_t CpuBackend::memory_bytes() const { return physical_memory_bytes(); }

Storage CpuBackend::allocate(int64_t bytes) const {
  std::byte* memory = allocate_host_memory(std::max<int64_t>(bytes, 1));
  if (memory == nullptr) {
    throw OutOfMemory(
        fmt("not enough memory for {}; this machine has {}", short_bytes(bytes), short_bytes(memory_bytes())));
  }
  return {{memory, free_host_memory}, bytes, Device::cpu};
}

void CpuBackend::set_bytes(const Lines& lines, uint8_t value, std::optional<CudaStream> /*stream*/) const {
  for (int64_t line = 0; line < lines.count; ++line) std::memset(lines.data + line * lines.pitch, value, lines.bytes);
}

void CpuBackend::decode_blocks(DType dtype, const std::byte* blocks, int64_t count, float* values) const {
  parallel_for(count, kGrain, [&](int64_t first, int64_t end) {
    dequantize(dtype, blocks + packed_bytes(dtype, first), {values + first, values + end});
  });
}

void CpuBackend::copy_bytes(std::byte* to, const std::byte* from, int64_t bytes) const {
  parallel_for(bytes, 16 * kGrain,
               [&](int64_t first, int64_t end) { std::memcpy(to + first, from + first, end - first); });
}

void CpuBackend::read_into(const Storage& to, const ReadAt& read) const {
  parallel_for(to.bytes, 16 * kGrain,
               [&](int64_t first, int64_t end) { read(first, {to.data() + first, to.data() + end}); });
}

void CpuBackend::copy_elements(DType dtype, std::byte* to, const Walk& to_walk, const std::byte* from,
                               const Walk& from_walk, int64_t first, int64_t count) const {
  const int size = element_size(dtype);
  if (const auto job = Transposition::of(to_walk, from_walk); job && count == from_walk.count && size <= 8)
    return transpose(*job, size, to + to_walk.offset * size, from + from_walk.offset * size);
  visit_word(dtype, [&]<class Word>(Word) {
    const auto copy_run = [&](int64_t run_step, int64_t to_offset, int64_t run_length) {
      for_each_run(from_walk, run_step, run_step + run_length, [&](int64_t step, int64_t from_offset, int64_t length) {
        const int64_t to_stride = to_walk.strides[0];
        const int64_t from_stride = from_walk.strides[0];
        Word* target = reinterpret_cast<Word*>(to) + (to_offset + (step - run_step) * to_stride);
        const Word* source = reinterpret_cast<const Word*>(from) + from_offset;
        if (to_stride == 1 && from_stride == 1) {
          std::copy_n(source, length, target);
        } else {
          for (int64_t i = 0; i < length; ++i) target[i * to_stride] = source[i * from_stride];
        }
      });
    };
    parallel_for(count, kGrain,
                 [&](int64_t start, int64_t end) { for_each_run(to_walk, first + start, first + end, copy_run); });
  });
}

void CpuBackend::gather(const Tensor& tensor, std::span<const int64_t> offsets, std::span<uint64_t> bits) const {
  std::ranges::transform(offsets, bits.begin(), [&](int64_t offset) {
    return Element::load(tensor.dtype, tensor.storage.data() + offset * element_size(tensor.dtype)).bits;
  });
}

}  // namespace cpu
}  // namespace tensorloupe
