#pragma once

#include <string>
#include <vector>

#include "core/compute/quantized.h"
#include "core/tensor/element.h"

namespace tensorloupe {

// An element's bits, split by what they mean. Not for complex or block types.
struct BitFields {
  enum class Part : uint8_t { sign, exponent, mantissa, digits };

  struct Field {
    std::string digits() const;  // As 0 and 1, the highest first.

    Part part;
    int width;
    uint64_t code;
    std::string meaning;
  };

  explicit BitFields(Element element);

  std::vector<Field> fields;  // The highest first.
  std::string formula;        // From the fields to the value.
  std::string remark;         // The step to the next number, and the type's range.
};

std::string_view part_name(BitFields::Part part);

// With every digit that tells it from the f64 next to it, where to_text has only those that tell it from its own kind.
std::string exact_text(Element element);

// How an element of a block type comes about.
std::string block_formula(const BlockFacts& facts);

}  // namespace tensorloupe
