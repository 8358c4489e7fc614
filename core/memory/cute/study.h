#pragma once

#include "core/memory/cute/layout.h"

namespace tensorloupe {

// A CuTe layout as a student gives it.
struct TypedLayout {
  bool operator==(const TypedLayout&) const = default;

  std::string text = "(4,(2,4)):(2,(1,8))";
  Shape tile;  // With rows and columns, the layout is from (thread, value) to a column-major place in them.
  DType dtype = DType::f16;  // Unless the text has a pointer.
  int64_t vector = 1;
};

struct CutePreset {
  TypedLayout typed() const;

  std::string_view name;
  std::string_view description;
  std::string_view text;
  int64_t rows = 0;  // Of the tile.
  int64_t columns = 0;
  int64_t vector = 1;
};
std::span<const CutePreset> cute_presets();
// A preset by its name, or else the text itself.
TypedLayout named_layout(std::string_view text);

// All that is shown of it.
struct CuteStudy {
  explicit CuteStudy(const TypedLayout& given, const std::optional<Swizzle>& other_swizzle = {});

  bool has_threads() const { return !typed.tile.empty(); }
  // Of the picture.
  int64_t rows() const { return has_threads() ? typed.tile.front() : layout.rows(); }
  int64_t columns() const { return has_threads() ? typed.tile.back() : layout.columns(); }
  // The layout's 1-D index at a place in the picture: the lowest, or −1, for a tile.
  int64_t index_at(int64_t row, int64_t column) const;
  std::string describe(int64_t row, int64_t column) const;
  std::string verdict() const;

  TypedLayout typed;
  CuteLayout layout;
  Reach offsets;
  int64_t distinct = 0;
  std::vector<int32_t> holders;  // For each place of the tile.

  // Without a tile. Threads run down the first mode, and each loads `vector` elements that follow one another.
  AccessCost cost;              // Of the first warp.
  bool has_conflict = false;    // In any.
  std::optional<Swizzle> cure;  // In the place of the layout's own.
};

}  // namespace tensorloupe
