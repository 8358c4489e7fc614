#pragma once

#include <cstddef>
#include <span>

// Between elements of fewer than 8 bits at a byte each, and the little-endian bit stream that they fill from its low
// end.
namespace tensorloupe {

// `packed` must have room for all the elements, and no more.
void pack_bits(std::span<const std::byte> elements, int bits, std::span<std::byte> packed);
void unpack_bits(std::span<const std::byte> packed, int bits, std::span<std::byte> elements);

}  // namespace tensorloupe
