#pragma once

#include "core/compute/initializers.h"
#include "core/store/lazy_tensor.h"
#include "core/tensor/element.h"

// Each returns the tensor as it is after the edit. Arguments are checked at once; the work waits until it is loaded.
namespace tensorloupe {

LazyTensor new_tensor(DType dtype, const Shape& shape, Order order, const Initializer& initializer, Pcg32& generator);
LazyTensor reinitialized(const LazyTensor& tensor, const View& view, const Initializer& initializer, Pcg32& generator);
// `index` is into the view.
LazyTensor with_element(const LazyTensor& tensor, const View& view, const Index& index, Element element);

}  // namespace tensorloupe
