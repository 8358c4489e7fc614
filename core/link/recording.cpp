// On the calling thread alone: threads of ours would fight those of the training program for its cores.
#include "core/link/recording.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numeric>

namespace tensorloupe::recording {
namespace {

constexpr int64_t kLanes = 64;

template <class Codec>
[[gnu::always_inline]] inline float lane_squares(const std::byte* data, int64_t first, int64_t end) {
  const auto* stored = reinterpret_cast<const typename Codec::Stored*>(data);
  std::array<float, kLanes> sums{};
  for (int64_t i = first; i < end; i += kLanes) {
    // The hardware's own prefetching stops at each page.
    for (size_t line = 0; line < kLanes * sizeof *stored; line += 64)
      __builtin_prefetch(data + i * sizeof *stored + line + 4096);
#pragma GCC unroll 64
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] += Codec()(stored[i + lane]) * Codec()(stored[i + lane]);
  }
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

// Not finite if any value is not.
__attribute__((target_clones("avx512f", "avx2", "default"))) float quick_squares(const Entry& entry, int64_t first,
                                                                                 int64_t end) {
  if (entry.type == Type::f32) return lane_squares<PlainCodec<float, float>>(entry.data, first, end);
  if (entry.type == Type::bf16) return lane_squares<BrainFloatCodec>(entry.data, first, end);
  return entry.type == Type::f16 ? lane_squares<HalfCodec>(entry.data, first, end) : std::nanf("");
}

int64_t scan(const Entry& entry, Figures& figures) {
  constexpr int64_t kChunk = 1024 * kLanes;
  int64_t bad = 0;
  for (int64_t first = 0; first < entry.count; first += kChunk) {
    const int64_t end = std::min(first + kChunk, entry.count);
    const int64_t whole = end - (end - first) % kLanes;
    const float quick = quick_squares(entry, first, whole);
    figures.squares += std::isfinite(quick) ? quick : 0;
    for (int64_t i = std::isfinite(quick) ? whole : first; i < end; ++i) {
      const double value = entry.at(i);
      figures.squares += std::isfinite(value) ? value * value : 0;
      if (entry.is_bad(value) && bad++ == 0) figures.first_bad = std::max(figures.first_bad, kLast - i);
    }
  }
  figures.bad += bad;
  return bad;
}

void sample(const Entry& entry, float* samples, Figures& figures) {
  double moved = 0;
  double sampled = 0;
  for (int i = 0; i < kSamples; ++i) {
    const auto now = static_cast<float>(entry.at(entry.sample_position(i)));
    const double before = std::exchange(samples[i], now);
    moved += (now - before) * (now - before);
    sampled += before * before;
  }
  figures.moved += moved;
  figures.sampled += sampled;
}

}  // namespace

void record_on_host(const Call& call, std::span<const Entry> entries) {
  State& state = *call.state;
  const bool reads_all = state.is_suspect != 0;
  for (int64_t number = 0; number < std::ssize(entries); ++number) {
    const Entry& entry = entries[number];
    Figures& figures = state.figures(entry.slot);
    if (entry.role == Role::weight) sample(entry, call.samples + int64_t{entry.slot} * kSamples, figures);
    if ((entry.is_due == 0 && !reads_all) || scan(entry, figures) == 0) continue;
    state.is_suspect = 1;
    uint64_t& claim = state.claims[static_cast<int>(entry.role)];
    if (call.is_tolerated == 0) claim = std::max(claim, call.claim_of(number));
  }
  for (int64_t number = 0; number < std::ssize(entries); ++number) {
    if (const Copy copy = call.copy_for(entries[number], number); copy.bytes > 0)
      std::memcpy(copy.to, copy.from, copy.bytes);
  }
}

}  // namespace tensorloupe::recording
