#pragma once

#include <string_view>

#include "core/tensor/dtype.h"

namespace tensorloupe {

struct CType {
  bool is_integer() const { return is_scalar && info(dtype).encoding.kind != Kind::floating; }

  std::string_view name;
  DType dtype;  // Of the same size, if it is not a scalar.
  bool is_scalar = true;
};

// Null for one that is not CUDA's, such as a template's.
const CType* find_c_type(std::string_view name);
// Of one with the same size, if CUDA has no such type.
std::string_view c_type_name(DType dtype);

}  // namespace tensorloupe
