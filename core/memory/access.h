#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "core/tensor/addressing.h"
#include "core/tensor/dtype.h"

// What it costs when the 32 threads of a warp read one element each. The buffer begins on a cache line.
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
  struct Thread {
    Index index;
    int64_t slot;
    std::vector<int64_t> bytes;
  };

  int64_t fetched_bytes() const { return std::ssize(sectors) * kSectorBytes; }
  double used_share() const { return sectors.empty() ? 0 : static_cast<double>(used_bytes) / fetched_bytes(); }
  bool has_conflict() const { return bank_ways > least_bank_ways; }
  std::string_view bank_verdict() const {
    return has_conflict() ? "conflict" : bank_ways > 1 ? "the least for so many words" : "no conflict";
  }

  std::vector<Thread> threads;
  std::vector<int64_t> sectors;  // Their numbers, in order.
  std::vector<int64_t> lines;
  int64_t used_bytes = 0;
  std::array<std::vector<int64_t>, kBanks> bank_words;  // The distinct words that each bank must serve.
  int bank_ways = 0;                                    // The most for one bank.
  int least_bank_ways = 0;                              // Above 1 if there are more words than banks.
};

AccessCost access_cost(const Addressing& addressing, DType dtype, const Warp& warp);

}  // namespace tensorloupe
