#include "core/memory/access.h"

#include <algorithm>
#include <set>

#include "core/base/portable.h"
#include "core/memory/block_bits.h"

namespace tensorloupe {
namespace {

constexpr auto kWarpShapes = std::to_array<WarpShapeInfo>({
    {WarpShape::row, "row", 1, 32},
    {WarpShape::column, "column", 32, 1},
    {WarpShape::tile, "tile", 4, 8},
});

std::vector<int64_t> units_holding(const std::set<int64_t>& bytes, int unit_bytes) {
  std::vector<int64_t> units;
  for (const int64_t byte : bytes) {
    if (units.empty() || units.back() != byte / unit_bytes) units.push_back(byte / unit_bytes);
  }
  return units;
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

AccessCost access_cost(const Addressing& addressing, DType dtype, const Warp& warp) {
  AccessCost cost;
  std::set<int64_t> bytes;
  for (const Index& index : warp.indices(addressing.shape())) {
    const int64_t slot = addressing.slot_of(index);
    cost.threads.push_back({index, slot, bytes_of_slot(dtype, slot)});
    bytes.insert(cost.threads.back().bytes.begin(), cost.threads.back().bytes.end());
  }
  cost.used_bytes = std::ssize(bytes);
  cost.sectors = units_holding(bytes, kSectorBytes);
  cost.lines = units_holding(bytes, kLineBytes);
  const std::vector<int64_t> words = units_holding(bytes, kBankBytes);
  for (const int64_t word : words) {
    std::vector<int64_t>& bank = cost.bank_words.at(word % kBanks);
    bank.push_back(word);
    cost.bank_ways = std::max(cost.bank_ways, static_cast<int>(bank.size()));
  }
  cost.least_bank_ways = static_cast<int>(divide_up(std::ssize(words), kBanks));
  return cost;
}

}  // namespace tensorloupe
