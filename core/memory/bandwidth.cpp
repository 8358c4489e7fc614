#include "core/memory/bandwidth.h"

#include <algorithm>
#include <set>
#include <thread>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/read_pattern.h"

namespace tensorloupe {
namespace {

constexpr int kCpuLineBytes = 64;
constexpr int kRuns = 5;

ReadPattern streaming(int word_bytes) {
  ReadPattern pattern{.word_bytes = word_bytes, .period = kWarpThreads * word_bytes};
  for (int thread = 0; thread < kWarpThreads; ++thread) pattern.offsets.at(thread) = thread * word_bytes;
  return pattern;
}

// Dropping whole lines changes neither sectors nor banks.
ReadPattern pattern_of(const AccessCost& cost) {
  ReadPattern pattern{.word_bytes = cost.load_bytes, .period = static_cast<int>(cost.lines.size()) * kLineBytes};
  pattern.offsets.fill(ReadPattern::kIdle);
  for (const AccessCost::Thread& thread : cost.threads) {
    const int64_t byte = thread.bytes.front();
    const int64_t line = std::ranges::lower_bound(cost.lines, byte / kLineBytes) - cost.lines.begin();
    pattern.offsets.at(thread.lane) = static_cast<int32_t>(line * kLineBytes + byte % kLineBytes);
  }
  return pattern;
}

int64_t bytes_in_units(const ReadPattern& pattern, int unit_bytes) {
  std::set<int> units;
  for (const int32_t offset : pattern.offsets) {
    if (offset != ReadPattern::kIdle) units.insert(offset / unit_bytes);
  }
  return std::ssize(units) * unit_bytes;
}

// The median, after a warm-up.
double seconds_per_repeat(const ReadPattern& pattern, int64_t repeats, const std::function<TimedReads()>& run) {
  std::vector<double> times;
  for (int i = 0; i <= kRuns; ++i) {
    report_progress(i, kRuns + 1);
    const ProgressScope scope(i, 1, kRuns + 1);
    const TimedReads timed = run();
    if (timed.reads != repeats * pattern.threads())
      fail("the measurement made {} reads instead of {}", timed.reads, repeats * pattern.threads());
    if (i > 0) times.push_back(timed.seconds);
  }
  std::ranges::sort(times);
  return times[kRuns / 2] / static_cast<double>(repeats);
}

double speed(const Backend& backend, const Storage& ones, const ReadPattern& pattern) {
  return static_cast<double>(bytes_in_units(pattern, pattern.word_bytes)) /
         seconds_per_repeat(pattern, ones.bytes / pattern.period, [&] { return backend.time_reads(ones, pattern); });
}

double shared_seconds(const Backend& backend, const ReadPattern& pattern) {
  constexpr int64_t kRepeats = int64_t{1} << 26;
  return seconds_per_repeat(pattern, kRepeats, [&] { return backend.time_shared_reads(pattern, kRepeats).value(); });
}

}  // namespace

Bandwidths measure_bandwidths(Device device, DType dtype, std::span<const NamedCost> costs) {
  if (is_block_type(dtype) || (info(dtype).encoding.bits < 8 && 8 % info(dtype).encoding.bits != 0))
    fail("an element of {} takes several reads, so it cannot be measured; cast the tensor first", info(dtype).name);
  for (const auto& [name, cost] : costs) {
    if (cost.threads.empty()) fail("there are no elements to read");
    if (cost.count(AccessCost::Fault::none) < std::ssize(cost.threads))
      fail("a load that is out of bounds or misaligned would stop a kernel, so it cannot be measured");
  }
  const Backend& backend = backend_for(device);
  const bool is_gpu = device == Device::cuda;
  Bandwidths result{
      .hardware = is_gpu ? cuda_status().detail : "CPU, " + counted(std::thread::hardware_concurrency(), "thread"),
      .buffer_bytes = std::min(int64_t{1} << 30, backend.memory_bytes() / 8),
      .fetch_bytes = is_gpu ? kSectorBytes : kCpuLineBytes};
  const Storage ones = backend.allocate(result.buffer_bytes);
  backend.set_bytes({ones.data(), ones.bytes, 1, ones.bytes}, 1, std::nullopt);
  const int64_t parts = std::ssize(costs) + 1;
  double conflict_free = 0;
  {
    const ProgressScope scope(0, 1, parts);
    result.peak = speed(backend, ones, streaming(16));
    if (is_gpu) conflict_free = shared_seconds(backend, streaming(kBankBytes));
  }
  for (const auto& [name, cost] : costs) {
    const ProgressScope scope(std::ssize(result.patterns) + 1, 1, parts);
    const ReadPattern pattern = pattern_of(cost);
    result.patterns.push_back(
        {speed(backend, ones, pattern),
         result.peak * static_cast<double>(cost.used_bytes) / bytes_in_units(pattern, result.fetch_bytes),
         is_gpu ? std::optional(shared_seconds(backend, pattern) / conflict_free) : std::nullopt});
  }
  return result;
}

}  // namespace tensorloupe
