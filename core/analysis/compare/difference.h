#pragma once

#include "core/store/lazy_tensor.h"

// b - a, and 0 where both are the same NaN or infinity. The shapes must agree.
namespace tensorloupe {

Tensor difference(const Tensor& a, const Tensor& b);
LazyTensor lazy_difference(const LazyTensor& a, const LazyTensor& b);

}  // namespace tensorloupe
