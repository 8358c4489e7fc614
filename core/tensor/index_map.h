#pragma once

#include <optional>
#include <string>

#include "core/tensor/layout.h"

namespace tensorloupe {

// An order in memory that strides cannot express. It rearranges the last two axes, padded to whole tiles; the matrices
// of a higher rank follow one another.
class IndexMap {
 public:
  enum class Kind : uint8_t { tiled, morton, swizzled };

  static Shape usual_tile() { return {4, 4}; }

  // `tile` is rows × columns, and only for Kind::tiled.
  IndexMap(Kind kind, const Shape& shape, const Shape& tile = usual_tile());

  Kind kind() const { return kind_; }
  Shape tile() const { return {tile_rows_, tile_columns_}; }
  std::string name() const;
  int64_t slots() const { return matrices_ * padded_rows_ * padded_columns_; }

  // Between a position in row-major order and a slot of the buffer. Padding has no position.
  int64_t slot_of(int64_t position) const;
  std::optional<int64_t> position_at(int64_t slot) const;

  // The sum that gives the slot, in words or with the numbers of one position.
  std::string formula(std::optional<int64_t> position) const;

  bool operator==(const IndexMap&) const = default;

 private:
  int64_t slot_in_matrix(int64_t row, int64_t column) const;

  Kind kind_;
  int64_t matrices_ = 0;
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t tile_rows_ = 1;
  int64_t tile_columns_ = 1;
  int64_t padded_rows_ = 0;
  int64_t padded_columns_ = 0;
};

}  // namespace tensorloupe
