#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor/dtype.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

// out = factor × left · right, plus what it held if `adds`. The last two axes are the matrices, and the others are the
// same for all three. The operands may have any real type and layout, and be streamed. `out` is f32 or f64, which is
// also what the sums are made in; its rows have no gaps.
void multiply(const Tensor& left, const Tensor& right, const Tensor& out, double factor = 1, bool adds = false);

// A call of that as kernels run it.
struct Product {
  // Strides are in elements. A line is a row of the left or a column of the right.
  struct Operand {
    const std::byte* data;
    int64_t batch_stride;
    int64_t line_stride;
    int64_t inner_stride;
  };

  DType dtype;  // Of both operands. The output is f64 if they are, and otherwise f32.
  Operand left;
  Operand right;
  std::byte* out;
  int64_t out_batch_stride;
  int64_t out_row_stride;
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t inner;
  double factor;
  bool adds;
};

}  // namespace tensorloupe
