#include <mutex>
#include <numeric>
#include <vector>

#include "core/compute/binning.h"
#include "core/compute/cpu/blocks.h"
#include "core/compute/cpu/cpu_backend.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/cpu/simd_sums.h"
#include "core/compute/matcher.h"
#include "core/compute/moments.h"

namespace tensorloupe::cpu {
namespace {

template <class Value>
Moments<Value> block_moments(std::span<const Value> values, double scale) {
  Moments<Value> moments;
  if constexpr (std::is_same_v<Value, float>) {
    values = values.subspan(simd::finite_moments(values.data(), std::ssize(values), moments));
  }
  for (const Value value : values) moments.add(value, scale);
  moments.close();
  return moments;
}

constexpr int kSpareSlots = 3;  // Below, above, and not finite.

// `counts` is two tables of slots.
template <class Value>
void count_block(std::span<const Value> values, const Binning binning, int32_t* counts) {
  const auto count = [&](std::span<const Value> some) {
    for (const Value value : some) {
      if (is_finite(value)) ++counts[binning.slot(static_cast<double>(value))];
    }
  };
  if constexpr (std::is_same_v<Value, float>) {
    if (binning.dull_low < binning.dull_high) {
      std::array<float, kBlock> kept;
      int64_t kept_count = 0;
      const int64_t done = simd::keep_outside(values.data(), std::ssize(values), binning.dull_low, binning.dull_high,
                                              kept.data(), kept_count);
      counts[binning.slot(std::midpoint<double>(binning.dull_low, binning.dull_high))] +=
          static_cast<int32_t>(done - kept_count);
      count(std::span(kept).first(kept_count));
      values = values.subspan(done);
    } else if (binning.key_shift < 0) {
      std::array<int32_t, kBlock> slots;
      const int64_t done = simd::find_slots(values.data(), std::ssize(values), binning, slots.data());
      // Neighbours often share a slot, and would wait for each other in one table.
      const int64_t table = binning.bins + kSpareSlots;
      for (int64_t i = 0; i + 1 < done; i += 2) {
        ++counts[slots[i]];
        ++counts[table + slots[i + 1]];
      }
      values = values.subspan(done - done % 2);
    }
  }
  count(values);
}

}  // namespace

Statistics CpuBackend::statistics(const Tensor& tensor, double scale) const {
  const Walk walk = Walk::in_memory_order(tensor.layout);
  return visit_codec(tensor.dtype, byte_tables().data(), [&]<class Codec>(Codec codec) {
    std::vector<Moments<typename Codec::Value>> pieces(divide_up(walk.count, kGrain));
    parallel_for(walk.count, kGrain, [&](int64_t first, int64_t end) {
      BlockReader(codec, tensor).for_each_block(walk, first, end, [&](int64_t, auto values) {
        pieces[first / kGrain].merge(block_moments(values, scale), scale);
      });
    });
    Moments<typename Codec::Value> total;
    for (const auto& piece : pieces) total.merge(piece, scale);
    return total.statistics(tensor.dtype, scale);
  });
}

void CpuBackend::histogram(const Tensor& tensor, const Binning& binning, std::span<int64_t> slots) const {
  const Walk walk = Walk::in_memory_order(tensor.layout);
  std::mutex mutex;
  visit_codec(tensor.dtype, byte_tables().data(), [&](auto codec) {
    parallel_for(walk.count, kGrain, [&](int64_t first, int64_t end) {
      std::vector<int32_t> counts(size_t{2} * (binning.bins + kSpareSlots));
      BlockReader(codec, tensor).for_each_block(walk, first, end, [&](int64_t, auto values) {
        count_block(values, binning, counts.data());
      });
      const std::scoped_lock lock(mutex);
      for (size_t slot = 0; slot < slots.size(); ++slot) slots[slot] += counts[slot] + counts[counts.size() / 2 + slot];
    });
  });
}

int64_t CpuBackend::distance_to_match(const Tensor& tensor, const Search& search) const {
  const IndexedWalk walk(tensor.layout);
  const int64_t count = walk.memory.count;
  std::vector<int64_t> nearest(divide_up(count, kGrain), count);
  visit_codec(tensor.dtype, byte_tables().data(), [&]<class Codec>(Codec codec) {
    const Matcher<typename Codec::Value> matcher(search, count);
    parallel_for(count, kGrain, [&](int64_t first, int64_t end) {
      int64_t& best = nearest[first / kGrain];
      BlockReader(codec, tensor).for_each_block(walk.memory, first, end, [&](int64_t step, auto values) {
        for (int64_t i = 0; i < std::ssize(values); ++i) {
          if (matcher.matches(values[i])) best = std::min(best, matcher.distance_to(walk.position.offset_at(step + i)));
        }
      });
    });
  });
  return std::ranges::min(nearest);
}

}  // namespace tensorloupe::cpu
