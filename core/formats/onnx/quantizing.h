#pragma once

#include <string>
#include <vector>

#include "core/formats/tensor_file.h"

namespace tensorloupe::onnx {

struct Operation {
  int64_t number(const std::string& name, int64_t otherwise) const {
    return numbers.contains(name) ? numbers.at(name) : otherwise;
  }

  std::string type;
  std::vector<std::string> inputs;
  std::map<std::string, int64_t> numbers;  // Its attributes.
};

bool takes_codes(std::string_view operation_type);
// Lists the tensors that these operations take as codes, as decodings or as not decoded.
void add_packed_weights(std::span<const Operation> operations, TensorFile& file);

}  // namespace tensorloupe::onnx
