#pragma once

#include "core/store/lazy_tensor.h"

namespace tensorloupe {

// factor × left · right, in f32. It suits a short inner axis, as an adapter's factors have.
LazyTensor lazy_product(const LazyTensor& left, const LazyTensor& right, double factor);

}  // namespace tensorloupe
