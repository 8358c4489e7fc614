#pragma once

#include <string>
#include <vector>

#include "core/formats/tensor_file.h"

namespace tensorloupe::onnx {

struct Operation {
  std::string type;
  std::vector<std::string> inputs;
  int64_t axis = 1;
  int64_t block_size = 0;
};

bool takes_codes(std::string_view operation_type);
// Lists the tensors that these operations take as codes, as decodings or as not decoded.
void add_packed_weights(std::span<const Operation> operations, TensorFile& file);

}  // namespace tensorloupe::onnx
