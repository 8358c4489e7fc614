#pragma once
// For code that moves elements without reading their values.

#include <cstdint>

#include "core/tensor/dtype.h"

namespace tensorloupe {

// Calls visit(Word{}) with an unsigned type of so many bytes.
template <class Visit>
decltype(auto) with_word_of(int bytes, Visit&& visit) {
  if (bytes == 1) return visit(uint8_t{});
  if (bytes == 2) return visit(uint16_t{});
  if (bytes == 4) return visit(uint32_t{});
  if (bytes == 8) return visit(uint64_t{});
  return visit(__uint128_t{});
}

template <class Visit>
void visit_word(DType dtype, Visit&& visit) {
  with_word_of(element_size(dtype), visit);
}

}  // namespace tensorloupe
