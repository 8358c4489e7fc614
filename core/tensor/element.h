#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/tensor/dtype.h"

namespace tensorloupe {

// One value, exactly as stored. Those of a block type are f32.
struct Element {
  DType dtype = DType::f32;
  uint64_t bits = 0;
  uint64_t upper_bits = 0;  // Only c128 has them.

  static Element nearest(DType dtype, double value);
  static Element complex(Element real, Element imaginary);
  static Element load(DType dtype, const std::byte* memory);
  void store(std::byte* memory) const;

  double value() const;  // The magnitude, if complex.
  Element real_part() const { return {part_type(dtype), dtype == DType::c64 ? bits & 0xFFFFFFFF : bits}; }
  Element imaginary_part() const { return {part_type(dtype), dtype == DType::c64 ? bits >> 32 : upper_bits}; }
  bool operator==(const Element&) const = default;
};

// The shortest text that parse_element turns back into the same bits. An unusual NaN is "nan:0x7fc00001".
std::string to_text(Element element);
// Exact if that fits; otherwise rounded to what does. Empty if nothing does.
std::string fitted_text(Element element, size_t characters);
std::string bits_text(Element element);  // 0xBD00

// Also reads raw bits as "0xBD00". Floats are rounded; a number that the type cannot hold is an error.
Element parse_element(DType dtype, std::string_view text);

// Rounds once, to nearest. Integers saturate.
Element cast(Element element, DType dtype);
// Fails for a cast that would drop part of every element.
void check_castable(DType from, DType to);

}  // namespace tensorloupe
