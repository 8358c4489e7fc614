#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/tensor/addressing.h"
#include "core/tensor/dtype.h"

// What it costs when the 32 threads of a warp make one load each. The buffer begins on a cache line.
namespace tensorloupe {

inline constexpr int kSectorBytes = 32;
inline constexpr int kLineBytes = 128;
inline constexpr int kBanks = 32;
inline constexpr int kBankBytes = 4;

enum class WarpShape : uint8_t { row, column, tile };

struct WarpShapeInfo {
  WarpShape shape;
  std::string_view name;
  int height;
  int width;
};
std::span<const WarpShapeInfo> all_warp_shapes();
const WarpShapeInfo& info(WarpShape shape);

struct Warp {
  // What the threads read, in their order. The warp moves back from `start` to fit; on a short axis some stay idle.
  std::vector<Index> indices(const Shape& view_shape) const;

  WarpShape shape;
  int row_axis;  // -1 if the rank is too low.
  int column_axis;
  Index start;
};

// The bytes that are needed to get the element in a slot, in order.
std::vector<int64_t> bytes_of_slot(DType dtype, int64_t slot);

struct AccessCost {
  enum class Fault : uint8_t { none, outside, misaligned };

  struct Thread {
    int lane;
    int64_t slot;                // The first that it loads.
    std::vector<int64_t> bytes;  // None if it has no address.
    std::vector<Index> cells;
    Fault fault = Fault::none;
  };

  // Lanes that shared memory serves together: all of them, or for wide loads a half or a quarter.
  struct Phase {
    int first_lane;
    int end_lane;
    std::vector<int64_t> words;  // Distinct, and in order.
    int ways = 0;                // The most in one bank.
  };

  int64_t fetched_bytes() const { return std::ssize(sectors) * kSectorBytes; }
  double used_share() const { return sectors.empty() ? 0 : static_cast<double>(used_bytes) / fetched_bytes(); }
  bool has_conflict() const { return wavefronts > ideal_wavefronts; }
  bool wastes_sectors() const { return used_share() < 0.75 && sectors.size() > 1; }
  int count(Fault fault) const;
  // The lowest that a thread has, or else the array's first.
  Index first_cell(size_t rank) const;
  // Such as "32-way conflict".
  std::string bank_verdict() const;

  int load_bytes = 0;
  std::vector<Thread> threads;   // The active ones, by lane.
  std::vector<int64_t> sectors;  // Their numbers, in order.
  std::vector<int64_t> lines;
  int64_t used_bytes = 0;
  int bank_ways = 0;  // The most distinct words in one bank, over the whole warp.
  std::vector<Phase> phases;
  int wavefronts = 0;
  int ideal_wavefronts = 0;
};

// One thread's load of `count` elements from `slot` on. Fails for a size that no instruction loads.
int bytes_per_load(DType dtype, int64_t count);
AccessCost::Thread load_at(int lane, DType dtype, int64_t slot, int64_t count);

AccessCost access_cost(std::vector<AccessCost::Thread> threads, int load_bytes);

AccessCost access_cost(const Addressing& addressing, DType dtype, const Warp& warp);

}  // namespace tensorloupe
