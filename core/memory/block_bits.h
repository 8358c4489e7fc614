#pragma once

#include <bitset>
#include <vector>

#include "core/tensor/block_types.h"

namespace tensorloupe {

// What each bit of a quantized block does, found by flipping it and decoding. So it is right for every type that the
// decoder is right for.
class BlockBits {
 public:
  enum class Use : uint8_t { unused, code, group_scale, block_scale };

  static const BlockBits& of(DType dtype);

  // Bit 0 is the lowest of the first byte.
  Use use(int bit) const { return uses_[bit]; }
  bool affects(int bit, int element) const { return affected_[bit][element]; }

  // Those that decoding one element needs, in order.
  std::vector<int> bytes_of(int element) const;

 private:
  explicit BlockBits(DType dtype);

  std::vector<Use> uses_;
  std::vector<std::bitset<kLargestBlock>> affected_;
};

}  // namespace tensorloupe
