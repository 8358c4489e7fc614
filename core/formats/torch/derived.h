#pragma once

#include <optional>

#include "core/store/lazy_tensor.h"

// Tensors whose values PyTorch does not store as they are.
namespace tensorloupe::torch {

LazyTensor with_flipped_signs(const LazyTensor& tensor, bool conjugated, bool negated);
// `pairs` has four bytes an element: two f16.
LazyTensor from_complex_halves(const LazyTensor& pairs);
// `pairs` has one byte an element: two f4_e2m1, which double the last axis.
LazyTensor from_packed_f4(const LazyTensor& pairs);

// (code − zero) × scale, with one scale for each index along `axis`, or else just one.
LazyTensor dequantized(const LazyTensor& codes, const LazyTensor& scales, const LazyTensor& zeros,
                       std::optional<int64_t> axis);

// A CSR or CSC tensor, with the zeros filled in.
LazyTensor from_compressed(const LazyTensor& starts, const LazyTensor& indices, const LazyTensor& values,
                           const Shape& shape, bool by_column);

}  // namespace tensorloupe::torch
