#pragma once

#include <algorithm>
#include <optional>

#include "core/compute/walk.h"

namespace tensorloupe {

// A copy whose source is a matrix that lies across the target's lines: to[y · to_pitch + x] = from[x · from_pitch + y].
struct Transposition {
  static std::optional<Transposition> of(const Walk& to, const Walk& from) {
    constexpr int64_t kShortest = 16;
    if (from.rank != 2 || from.strides[1] != 1 || std::min(from.sizes[0], from.sizes[1]) < kShortest)
      return std::nullopt;
    const bool is_pitched = to.rank == 2 && to.strides[0] == 1 && to.sizes[0] == from.sizes[0];
    if (!to.is_contiguous() && !is_pitched) return std::nullopt;
    return Transposition{from.sizes[0], from.sizes[1], is_pitched ? to.strides[1] : from.sizes[0], from.strides[0]};
  }

  int64_t width;  // Of the target.
  int64_t height;
  int64_t to_pitch;
  int64_t from_pitch;
};

}  // namespace tensorloupe
