#pragma once

#include <optional>
#include <string>

#include "tensorloupe/tensor.h"

namespace tensorloupe {

// A tensor of a block type, held against what ggml's quantizer makes of its originals.
struct QuantizerFit {
  DType dtype;
  double excess = 1;           // Its error, as a multiple of the quantizer's.
  bool is_reproduced = false;  // The quantizer gives these very blocks.
  std::string objection;       // Why quantizing does not account for it, even with an importance matrix.
  std::string doubt;           // Likewise, unless there was one that favours a few inputs by far.
};

// The two have one shape. Empty unless `quantized` is whole blocks of a type that ggml can make.
std::optional<QuantizerFit> fit_quantizer(const Tensor& original, const Tensor& quantized);

}  // namespace tensorloupe
