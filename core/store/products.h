#pragma once

#include "core/store/lazy_tensor.h"

namespace tensorloupe {

// factor × left · right, in f32 or f64. The last two axes are the matrices, and any others are the same for both.
LazyTensor lazy_product(const LazyTensor& left, const LazyTensor& right, double factor, DType dtype = DType::f32);

}  // namespace tensorloupe
