#pragma once

#include <string_view>

#include "core/tensor/dtype.h"

namespace tensorloupe {

enum class ArraySpace : uint8_t { unknown, global, shared, constant, registers };

// A template's, which stands for the type of the tensor.
inline constexpr std::string_view kOpenType = "T";

struct CType {
  bool is_integer() const { return is_scalar && info(dtype).encoding.kind != Kind::floating; }

  std::string_view name;
  DType dtype;  // Of the same size, if it is not a scalar.
  bool is_scalar = true;
};

// Null for one that is not CUDA's.
const CType* find_c_type(std::string_view name);
// Of one with the same size, if CUDA has no such type.
std::string_view c_type_name(DType dtype);

}  // namespace tensorloupe
