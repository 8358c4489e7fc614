#include <atomic>
#include <chrono>
#include <cstring>

#include "core/compute/cpu/cpu_backend.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/read_pattern.h"
#include "core/compute/words.h"

namespace tensorloupe::cpu {
namespace {

template <class Word>
int64_t count_ones(const std::byte* data, ReadPattern pattern, int64_t first, int64_t end) {
  const auto threads = std::ranges::remove(pattern.offsets, ReadPattern::kIdle).begin() - pattern.offsets.begin();
  int64_t ones = 0;
  for (int64_t repeat = first; repeat < end; ++repeat) {
    const std::byte* start = data + repeat * pattern.period;
#pragma GCC unroll 8
    for (int thread = 0; thread < threads; ++thread) {
      Word word;
      std::memcpy(&word, start + pattern.offsets[thread], sizeof word);
      ones += static_cast<uint8_t>(word);
    }
  }
  return ones;
}

}  // namespace

TimedReads CpuBackend::time_reads(const Storage& ones, const ReadPattern& pattern) const {
  constexpr int64_t kBytesPerTask = int64_t{4} << 20;
  std::atomic<int64_t> reads = 0;
  const auto start = std::chrono::steady_clock::now();
  parallel_for(ones.bytes / pattern.period, kBytesPerTask / pattern.period, [&](int64_t first, int64_t end) {
    reads += with_word_of(pattern.word_bytes,
                          [&](auto word) { return count_ones<decltype(word)>(ones.data(), pattern, first, end); });
  });
  return {std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(), reads};
}

std::optional<TimedReads> CpuBackend::time_shared_reads(const ReadPattern& /*pattern*/, int64_t /*repeats*/) const {
  return std::nullopt;
}

}  // namespace tensorloupe::cpu
