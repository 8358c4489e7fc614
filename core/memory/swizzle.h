#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/memory/access.h"

namespace tensorloupe {

// CuTe's Swizzle<B, M, S>, on offsets in elements.
struct Swizzle {
  // Fails for those that CuTe refuses.
  static Swizzle of(int64_t bits, int64_t base, int64_t shift);
  static Swizzle parse(std::string_view text);  // 3,3,3
  bool operator==(const Swizzle&) const = default;

  int64_t operator()(int64_t offset) const;
  std::string text() const;  // Swizzle<3,3,3>

  int bits = 0;
  int base = 0;
  int shift = 0;
};

// Loads by one warp each, without their bytes: all that a search for a better layout needs.
struct LoadSet {
  struct Lane {
    int lane;
    int64_t slot;
  };
  using Load = std::vector<Lane>;
  using Move = std::function<int64_t(int64_t slot)>;

  AccessCost cost_of(const Load& load, const Move& move) const;
  // With every slot moved.
  bool is_free_of_conflicts(const Move& move) const;

  DType dtype;
  int64_t vector;
  std::vector<Load> loads;
};

// The one with the fewest bits that frees all the sets of conflicts; of no bits, if they have none. It moves elements
// only within their 128 bytes, so a row that had no conflict gains none, and within `slots` if that is given.
std::optional<Swizzle> find_swizzle(std::span<const LoadSet> sets, std::optional<int64_t> slots);

}  // namespace tensorloupe
