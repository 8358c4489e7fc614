#pragma once

#include "tensorloupe/tensor.h"

// The values that ggml's commonest quantizers leave, without making their blocks. It is the same arithmetic, so a GPU
// can tell their error.
namespace tensorloupe {

bool can_round_as(DType block_type);
// As row-major f32. The rows must be whole blocks, of values that ggml can quantize.
Tensor rounded_as(DType block_type, const Tensor& tensor);

}  // namespace tensorloupe
