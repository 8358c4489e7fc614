#pragma once

#include "core/memory/swizzle.h"

namespace tensorloupe {

// CuTe's nested shape:stride, perhaps behind a swizzle. In a 1-D index, the first mode runs fastest.
struct CuteLayout {
  static constexpr int64_t kMostElements = int64_t{1} << 22;

  // A size and a stride, or else `parts`, and then their product.
  struct Mode {
    int64_t offset_of(int64_t index) const;
    std::string coordinate_of(int64_t index) const;

    int64_t size = 1;
    int64_t stride = 0;
    std::vector<Mode> parts;
  };

  // As CuTe prints it in C++ or Python, or as its type is written. Mistakes are FormulaErrors.
  static CuteLayout parse(std::string_view text);
  std::string text() const;

  int64_t size() const { return modes.size; }
  // As CuTe draws it: the first mode runs down, and the others across.
  int64_t rows() const { return modes.parts.size() > 1 ? modes.parts.front().size : size(); }
  int64_t columns() const { return size() / rows(); }
  int64_t plain_offset_of(int64_t index) const { return offset + modes.offset_of(index); }
  int64_t offset_of(int64_t index) const { return swizzle.value_or(Swizzle())(plain_offset_of(index)); }

  Mode modes;
  std::optional<Swizzle> swizzle;   // On elements, even if it was printed for bytes.
  int64_t offset = 0;               // Added before the swizzle.
  std::optional<int> element_bits;  // If a pointer was printed with it.
};

}  // namespace tensorloupe
