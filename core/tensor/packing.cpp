#include "core/tensor/packing.h"

#include <algorithm>

#include "core/tensor/encoding.h"

namespace tensorloupe {

void pack_bits(std::span<const std::byte> elements, int bits, std::span<std::byte> packed) {
  std::ranges::fill(packed, std::byte{0});
  for (size_t i = 0; i < elements.size(); ++i) {
    const size_t bit = i * bits;
    const uint64_t pair = (std::to_integer<uint64_t>(elements[i]) & low_mask(bits)) << (bit % 8);
    packed[bit / 8] |= static_cast<std::byte>(pair);
    if (bit % 8 + bits > 8) packed[bit / 8 + 1] |= static_cast<std::byte>(pair >> 8);
  }
}

void unpack_bits(std::span<const std::byte> packed, int bits, std::span<std::byte> elements) {
  for (size_t i = 0; i < elements.size(); ++i) {
    const size_t bit = i * bits;
    auto pair = std::to_integer<unsigned>(packed[bit / 8]);
    if (bit % 8 + bits > 8) pair |= std::to_integer<unsigned>(packed[bit / 8 + 1]) << 8;
    elements[i] = static_cast<std::byte>((pair >> (bit % 8)) & low_mask(bits));
  }
}

}  // namespace tensorloupe
