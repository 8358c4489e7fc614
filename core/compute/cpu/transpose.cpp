#include "core/compute/cpu/transpose.h"

#include <hwy/cache_control.h>

#include <cstring>
#include <memory>

#include "core/base/portable.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/cpu/simd.h"

namespace tensorloupe::cpu {

// A tile goes through a buffer, because lines that lie a power of two apart would push each other out of the cache.
void transpose(const Transposition& job, int word_bytes, std::byte* to, const std::byte* from) {
  constexpr int64_t kSquare = 16;  // A multiple of what simd::transpose works on.
  constexpr int64_t kLargestCached = int64_t{16} << 20;
  const int64_t side = word_bytes <= 2 ? 512 : 1024 / word_bytes;
  const int64_t line_bytes = side * word_bytes + 64;
  const int64_t pitch = line_bytes / word_bytes;
  const int64_t tiles_down = divide_up(job.height, side);
  const bool is_large = job.width * job.height * word_bytes > kLargestCached;
  parallel_for(tiles_down * divide_up(job.width, side), 16, [&](int64_t first, int64_t end) {
    const int64_t lines = std::min(side, divide_up(job.width, kSquare) * kSquare);
    const auto buffer = std::make_unique<std::byte[]>((lines + kSquare) * line_bytes);
    std::byte* turned = buffer.get() + lines * line_bytes;
    for (int64_t tile = first; tile < end; ++tile) {
      const int64_t left = tile / tiles_down * side;
      const int64_t top = tile % tiles_down * side;
      const int64_t width = std::min(side, job.width - left);
      const int64_t height = std::min(side, job.height - top);
      const auto source = [&](int64_t x) { return from + ((left + x) * job.from_pitch + top) * word_bytes; };
      for (int64_t x = 0; x < width; ++x) {
        constexpr int64_t kAhead = 4;
        for (int64_t at = 0; x + kAhead < width && at < height * word_bytes; at += 64)
          hwy::Prefetch(source(x + kAhead) + at);
        std::memcpy(buffer.get() + x * line_bytes, source(x), height * word_bytes);
      }
      for (int64_t y = 0; y < height; y += kSquare) {
        simd::transpose(word_bytes, buffer.get() + y * word_bytes, pitch, turned, pitch,
                        divide_up(width, kSquare) * kSquare, kSquare);
        for (int64_t i = 0; i < std::min(kSquare, height - y); ++i) {
          std::byte* target = to + ((top + y + i) * job.to_pitch + left) * word_bytes;
          if (is_large) {
            simd::copy_past_cache(target, turned + i * line_bytes, width * word_bytes);
          } else {
            std::memcpy(target, turned + i * line_bytes, width * word_bytes);
          }
        }
      }
    }
    hwy::FlushStream();
  });
}

}  // namespace tensorloupe::cpu
