#pragma once

#include <optional>
#include <string>

#include "tensorloupe/tensor.h"

namespace tensorloupe {

// What converters do to every value of a tensor.
struct ValueMap {
  enum class Kind : uint8_t { plus_one, negative_exponential };

  std::string text() const;  // What b is: "shifted by 1".

  Kind kind;
  bool gives_b;  // Otherwise it gives a.
};

// Only if it accounts for every value, up to the rounding of its result.
std::optional<ValueMap> find_value_map(const Tensor& a, const Tensor& b);

}  // namespace tensorloupe
