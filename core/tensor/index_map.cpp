#include "core/tensor/index_map.h"

#include <algorithm>
#include <bit>

#include "core/base/portable.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

constexpr int64_t kWidestSwizzle = 32;  // One column for each bank of shared memory.

int64_t power_of_two_for(int64_t size) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size))); }

// Bit i goes to bit 2i, and back.
int64_t spread_bits(int64_t number) {
  int64_t spread = 0;
  for (int bit = 0; number >> bit != 0; ++bit) spread |= ((number >> bit) & 1) << (2 * bit);
  return spread;
}

int64_t even_bits(int64_t number) {
  int64_t gathered = 0;
  for (int bit = 0; number >> (2 * bit) != 0; ++bit) gathered |= ((number >> (2 * bit)) & 1) << bit;
  return gathered;
}

}  // namespace

IndexMap::IndexMap(Kind kind, const Shape& shape, const Shape& tile) : kind_(kind) {
  if (shape.size() < 2) fail("this layout needs two axes or more, not shape {}", shape_text(shape));
  if (element_count(shape) == 0) fail("shape {} has no elements to lay out", shape_text(shape));
  rows_ = shape[shape.size() - 2];
  columns_ = shape.back();
  matrices_ = element_count(shape) / (rows_ * columns_);
  switch (kind) {
    case Kind::tiled:
      if (tile.size() != 2 || element_count(tile) == 0) fail("a tile is like 4x4, not {}", shape_text(tile));
      tile_rows_ = tile[0];
      tile_columns_ = tile[1];
      break;
    case Kind::morton:
      // An oblong matrix is a line of squares.
      tile_rows_ = tile_columns_ = power_of_two_for(std::min(rows_, columns_));
      break;
    case Kind::swizzled:
      tile_columns_ = std::min(power_of_two_for(columns_), kWidestSwizzle);
  }
  padded_rows_ = divide_up(rows_, tile_rows_) * tile_rows_;
  padded_columns_ = divide_up(columns_, tile_columns_) * tile_columns_;
  element_count({matrices_, padded_rows_, padded_columns_});
}

std::string IndexMap::name() const {
  if (kind_ == Kind::tiled) return fmt("{} tiles", shape_text(tile()));
  return kind_ == Kind::morton ? "Morton order" : "XOR-swizzled";
}

int64_t IndexMap::slot_in_matrix(int64_t row, int64_t column) const {
  if (kind_ == Kind::swizzled) return row * padded_columns_ + (column ^ (row % tile_columns_));
  const int64_t tile = row / tile_rows_ * (padded_columns_ / tile_columns_) + column / tile_columns_;
  row %= tile_rows_;
  column %= tile_columns_;
  return tile * tile_rows_ * tile_columns_ +
         (kind_ == Kind::tiled ? row * tile_columns_ + column : 2 * spread_bits(row) + spread_bits(column));
}

int64_t IndexMap::slot_of(int64_t position) const {
  const int64_t line = position / columns_;
  return line / rows_ * padded_rows_ * padded_columns_ + slot_in_matrix(line % rows_, position % columns_);
}

std::optional<int64_t> IndexMap::position_at(int64_t slot) const {
  if (slot < 0 || slot >= slots()) return std::nullopt;
  const int64_t matrix = slot / (padded_rows_ * padded_columns_);
  slot %= padded_rows_ * padded_columns_;
  int64_t row = slot / padded_columns_;
  int64_t column = (slot % padded_columns_) ^ (row % tile_columns_);
  if (kind_ != Kind::swizzled) {
    const int64_t tile = slot / (tile_rows_ * tile_columns_);
    const int64_t inside = slot % (tile_rows_ * tile_columns_);
    const int64_t tiles_across = padded_columns_ / tile_columns_;
    const bool is_tiled = kind_ == Kind::tiled;
    row = tile / tiles_across * tile_rows_ + (is_tiled ? inside / tile_columns_ : even_bits(inside >> 1));
    column = tile % tiles_across * tile_columns_ + (is_tiled ? inside % tile_columns_ : even_bits(inside));
  }
  if (row >= rows_ || column >= columns_) return std::nullopt;
  return (matrix * rows_ + row) * columns_ + column;
}

std::string IndexMap::formula(std::optional<int64_t> position) const {
  const int64_t line = position.value_or(0) / columns_;
  const int64_t row = line % rows_;
  const int64_t column = position.value_or(0) % columns_;
  const auto term = [&](const std::string& words, int64_t number) { return position ? fmt("{}", number) : words; };
  std::string text = matrices_ > 1 ? fmt("{}×{} + ", term("matrix", line / rows_), padded_rows_ * padded_columns_) : "";
  if (kind_ == Kind::swizzled) {
    return text + fmt("{}×{} + ({} xor {})", term("row", row), padded_columns_, term("column", column),
                      term(rows_ > tile_columns_ ? fmt("row%{}", tile_columns_) : "row", row % tile_columns_));
  }
  const int64_t area = tile_rows_ * tile_columns_;
  const bool has_tiles = padded_rows_ * padded_columns_ > area;
  if (has_tiles) text += fmt("tile{}×{} + ", position ? fmt(" {}", slot_in_matrix(row, column) / area) : "", area);
  const std::string in_row = term(has_tiles ? fmt("(row%{})", tile_rows_) : "row", row % tile_rows_);
  const std::string in_column = term(has_tiles ? fmt("(column%{})", tile_columns_) : "column", column % tile_columns_);
  if (kind_ == Kind::tiled) return text + fmt("{}×{} + {}", in_row, tile_columns_, in_column);
  if (!position) return text + fmt("interleave({}, {})", in_row, in_column);
  const int bits = std::max(std::countr_zero(static_cast<uint64_t>(tile_rows_)), 1);
  const std::string woven = fmt("0b{:0{}b}", slot_in_matrix(row, column) % area, 2 * bits);
  return text + fmt("interleave(0b{:0{}b}, 0b{:0{}b}) = {}{}", row % tile_rows_, bits, column % tile_columns_, bits,
                    text, woven);
}

}  // namespace tensorloupe
