#include "core/compute/cpu/transpose.h"

#include <hwy/cache_control.h>

#include <array>
#include <cstring>
#include <vector>

#include "core/base/portable.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/cpu/simd.h"

namespace tensorloupe::cpu {

namespace {

constexpr int64_t kSquare = 16;  // A multiple of what simd::transpose works on.

// A tile goes through a buffer, because lines that lie a power of two apart would push each other out of the cache.
class Tile {
 public:
  Tile(const Transposition& job, int word_bytes, int64_t side)
      : job_(job),
        word_bytes_(word_bytes),
        side_(side),
        line_bytes_(side * word_bytes + 64),
        buffer_((std::min(side, divide_up(job.width, kSquare) * kSquare) + kSquare) * line_bytes_) {}

  void move_to(int64_t number) {
    const int64_t tiles_down = divide_up(job_.height, side_);
    left_ = number / tiles_down * side_;
    top_ = number % tiles_down * side_;
  }

  // Each of these does kSquare lines, if the tile has any from `first` on.
  void read(const std::byte* from, int64_t first) {
    const auto source = [&](int64_t x) { return from + ((left_ + x) * job_.from_pitch + top_) * word_bytes_; };
    for (int64_t x = first; x < std::min(first + kSquare, width()); ++x) {
      constexpr int64_t kAhead = 4;
      for (int64_t at = 0; x + kAhead < width() && at < height() * word_bytes_; at += 64)
        hwy::Prefetch(source(x + kAhead) + at);
      std::memcpy(line(kSquare + x), source(x), height() * word_bytes_);
    }
  }

  void write(std::byte* to, int64_t first) {
    constexpr int64_t kLargestCached = int64_t{16} << 20;
    if (first >= height()) return;
    const int64_t pitch = line_bytes_ / word_bytes_;
    simd::transpose(word_bytes_, line(kSquare) + first * word_bytes_, pitch, line(0), pitch,
                    divide_up(width(), kSquare) * kSquare, kSquare);
    for (int64_t y = first; y < std::min(first + kSquare, height()); ++y) {
      std::byte* target = to + ((top_ + y) * job_.to_pitch + left_) * word_bytes_;
      if (job_.width * job_.height * word_bytes_ > kLargestCached) {
        simd::copy_past_cache(target, line(y - first), width() * word_bytes_);
      } else {
        std::memcpy(target, line(y - first), width() * word_bytes_);
      }
    }
  }

 private:
  int64_t width() const { return std::min(side_, job_.width - left_); }
  int64_t height() const { return std::min(side_, job_.height - top_); }
  std::byte* line(int64_t number) { return &buffer_[number * line_bytes_]; }

  Transposition job_;
  int word_bytes_;
  int64_t side_;
  int64_t line_bytes_;
  std::vector<std::byte> buffer_;  // Some turned lines, then the tile.
  int64_t left_ = 0;
  int64_t top_ = 0;
};

}  // namespace

void transpose(const Transposition& job, int word_bytes, std::byte* to, const std::byte* from) {
  const int64_t side = word_bytes <= 4 ? 256 : 128;
  parallel_for(divide_up(job.height, side) * divide_up(job.width, side), 64, [&](int64_t first, int64_t end) {
    // One is read while the one before is written, which keeps memory busy in both directions.
    std::array tiles{Tile(job, word_bytes, side), Tile(job, word_bytes, side)};
    for (int64_t number = first; number <= end; ++number) {
      tiles[number % 2].move_to(number);
      for (int64_t line = 0; line < side; line += kSquare) {
        if (number < end) tiles[number % 2].read(from, line);
        if (number > first) tiles[1 - number % 2].write(to, line);
      }
    }
    hwy::FlushStream();
  });
}

}  // namespace tensorloupe::cpu
