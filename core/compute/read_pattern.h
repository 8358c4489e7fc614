#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace tensorloupe {

inline constexpr int kWarpThreads = 32;

// What one warp reads, to be repeated through a buffer.
struct ReadPattern {
  static constexpr int32_t kIdle = -1;

  int threads() const { return kWarpThreads - static_cast<int>(std::ranges::count(offsets, kIdle)); }

  std::array<int32_t, kWarpThreads> offsets{};  // By lane. In bytes, aligned to `word_bytes` and below `period`.
  int word_bytes = 4;                           // 1, 2, 4, 8 or 16.
  int period = 128;  // Bytes from one repeat to the next: whole cache lines, and no more than one for each thread.
};

struct TimedReads {
  double seconds = 0;
  int64_t reads = 0;  // Counted by adding up what was read.
};

}  // namespace tensorloupe
