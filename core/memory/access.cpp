#include "core/memory/access.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/base/portable.h"
#include "core/base/text.h"
#include "core/compute/read_pattern.h"
#include "core/memory/block_bits.h"

namespace tensorloupe {
namespace {

constexpr auto kWarpShapes = std::to_array<WarpShapeInfo>({
    {WarpShape::row, "row", 1, 32},
    {WarpShape::column, "column", 32, 1},
    {WarpShape::tile, "tile", 4, 8},
});

std::vector<int64_t> units_read(std::span<const AccessCost::Thread> threads, int unit_bytes) {
  std::vector<int64_t> units;
  for (const AccessCost::Thread& thread : threads) {
    for (const int64_t byte : thread.bytes) {
      if (units.empty() || units.back() != byte / unit_bytes) units.push_back(byte / unit_bytes);
    }
  }
  std::ranges::sort(units);
  units.erase(std::ranges::unique(units).begin(), units.end());
  return units;
}

int most_in_one_bank(std::span<const int64_t> words) {
  std::array<int, kBanks> counts{};
  for (const int64_t word : words) ++counts.at(word % kBanks);
  return std::ranges::max(counts);
}

// A phase delivers 128 bytes. It takes twice the lanes if, in all the warp, each shares its address with the lane one
// away, or each with the lane two away. An idle lane agrees with any.
int lanes_per_phase(std::span<const AccessCost::Thread> threads, int load_bytes) {
  if (load_bytes <= kBankBytes) return kWarpThreads;
  std::array<const AccessCost::Thread*, kWarpThreads> by_lane{};
  for (const AccessCost::Thread& thread : threads) by_lane.at(thread.lane) = &thread;
  const auto pairs_up = [&](int distance) {
    return std::ranges::all_of(threads, [&](const AccessCost::Thread& thread) {
      const AccessCost::Thread* partner = by_lane.at(thread.lane ^ distance);
      return partner == nullptr || partner->slot == thread.slot;
    });
  };
  return kLineBytes / load_bytes * (pairs_up(1) || pairs_up(2) ? 2 : 1);
}

}  // namespace

std::span<const WarpShapeInfo> all_warp_shapes() { return kWarpShapes; }

const WarpShapeInfo& info(WarpShape shape) { return kWarpShapes.at(static_cast<size_t>(shape)); }

std::vector<Index> Warp::indices(const Shape& view_shape) const {
  if (element_count(view_shape) == 0) return {};
  Index corner = start;
  const auto fit = [&](int axis, int64_t wanted) -> int64_t {
    if (axis < 0) return 1;
    const int64_t count = std::min(wanted, view_shape[axis]);
    corner[axis] = std::min(corner[axis], view_shape[axis] - count);
    return count;
  };
  const int64_t rows = fit(row_axis, info(shape).height);
  const int64_t columns = fit(column_axis, info(shape).width);
  std::vector<Index> all(rows * columns, corner);
  for (int64_t thread = 0; thread < rows * columns; ++thread) {
    if (row_axis >= 0) all[thread][row_axis] += thread / columns;
    if (column_axis >= 0) all[thread][column_axis] += thread % columns;
  }
  return all;
}

std::vector<int64_t> bytes_of_slot(DType dtype, int64_t slot) {
  std::vector<int64_t> bytes;
  if (is_block_type(dtype)) {
    const BlockType& type = block_type(dtype);
    for (const int byte : BlockBits::of(dtype).bytes_of(static_cast<int>(slot % type.elements)))
      bytes.push_back(slot / type.elements * type.bytes + byte);
    return bytes;
  }
  const int bits = info(dtype).encoding.bits;
  for (int64_t byte = slot * bits / 8; byte < divide_up((slot + 1) * bits, 8); ++byte) bytes.push_back(byte);
  return bytes;
}

int AccessCost::count(Fault fault) const {
  return static_cast<int>(std::ranges::count(threads, fault, &Thread::fault));
}

Index AccessCost::first_cell(size_t rank) const {
  std::optional<Index> corner;
  for (const Thread& thread : threads) {
    if (!thread.cells.empty() && (!corner || thread.cells.front() < *corner)) corner = thread.cells.front();
  }
  return corner.value_or(Index(rank));
}

std::string AccessCost::bank_verdict() const {
  return has_conflict() ? fmt("{}-way conflict", std::ranges::max(phases, {}, &Phase::ways).ways) : "no conflict";
}

int bytes_per_load(DType dtype, int64_t count) {
  if (count == 1) return is_block_type(dtype) ? 1 : static_cast<int>(divide_up(info(dtype).encoding.bits, 8));
  if (is_block_type(dtype))
    fail("the elements of {} share blocks, so a thread loads them one at a time", info(dtype).name);
  const int64_t bits = std::clamp<int64_t>(count, 0, kLineBytes * 8) * info(dtype).encoding.bits;
  if (bits < 8 || bits > 128 || !std::has_single_bit(static_cast<uint64_t>(bits)))
    fail("a thread loads 1, 2, 4, 8 or 16 bytes at once, not {} of {}", counted(count, "element"), info(dtype).name);
  return static_cast<int>(bits / 8);
}

AccessCost::Thread load_at(int lane, DType dtype, int64_t slot, int64_t count) {
  AccessCost::Thread thread{lane, slot};
  for (int64_t i = 0; slot >= 0 && i < count; ++i) {
    for (const int64_t byte : bytes_of_slot(dtype, slot + i)) {
      if (thread.bytes.empty() || thread.bytes.back() != byte) thread.bytes.push_back(byte);
    }
  }
  thread.fault = slot < 0            ? AccessCost::Fault::outside
                 : slot % count != 0 ? AccessCost::Fault::misaligned
                                     : AccessCost::Fault::none;
  return thread;
}

AccessCost access_cost(std::vector<AccessCost::Thread> threads, int load_bytes) {
  AccessCost cost{.load_bytes = load_bytes,
                  .sectors = units_read(threads, kSectorBytes),
                  .lines = units_read(threads, kLineBytes),
                  .used_bytes = std::ssize(units_read(threads, 1)),
                  .bank_ways = most_in_one_bank(units_read(threads, kBankBytes))};
  const int lanes = lanes_per_phase(threads, load_bytes);
  for (int first = 0; first < kWarpThreads; first += lanes) {
    const auto from = [&](int lane) { return std::ranges::lower_bound(threads, lane, {}, &AccessCost::Thread::lane); };
    AccessCost::Phase phase{first, first + lanes, units_read({from(first), from(first + lanes)}, kBankBytes)};
    if (phase.words.empty()) continue;
    phase.ways = most_in_one_bank(phase.words);
    cost.wavefronts += phase.ways;
    cost.ideal_wavefronts += static_cast<int>(divide_up(std::ssize(phase.words), kBanks));
    cost.phases.push_back(std::move(phase));
  }
  cost.threads = std::move(threads);
  return cost;
}

AccessCost access_cost(const Addressing& addressing, DType dtype, const Warp& warp) {
  std::vector<AccessCost::Thread> threads;
  for (const Index& index : warp.indices(addressing.shape())) {
    threads.push_back(load_at(static_cast<int>(threads.size()), dtype, addressing.slot_of(index), 1));
    threads.back().cells = {index};
  }
  return access_cost(std::move(threads), bytes_per_load(dtype, 1));
}

}  // namespace tensorloupe
