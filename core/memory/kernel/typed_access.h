#pragma once

#include <map>

#include "core/memory/swizzle.h"

namespace tensorloupe {

// An access as a student gives it.
struct TypedAccess {
  bool operator==(const TypedAccess&) const = default;

  std::string source = "tile[threadIdx.x][threadIdx.y]";
  Shape block{32, 8};  // x first.
  int64_t vector = 1;  // Elements that a thread loads at once, unless a cast says.
  std::optional<Swizzle> swizzle;
  std::map<std::string, int64_t> constants;
  std::map<std::string, int64_t> iterations;  // Counted from 0, by the loop's variable.
  std::optional<int64_t> site;  // Which of the source's accesses. Else the first, or a kernel's first that is followed.
  int64_t warp = 0;
};

// Fails for one that CUDA would not launch.
Shape checked_block(Shape block);

// What an array stands for, unless the source declares its size.
struct Backing {
  DType dtype = DType::f32;
  std::optional<Addressing> tensor;
  Index slice;  // Along the axes that the subscripts leave out.
};

}  // namespace tensorloupe
