#pragma once

#include "core/compute/initializers.h"
#include "core/store/lazy_tensor.h"
#include "core/tensor/element.h"

// Each returns the tensor as it is after the edit. Arguments are checked at once; the work waits until it is loaded.
// An edit keeps the layout and makes a new version of the storage, which all who shared the old one should take.
namespace tensorloupe {

LazyTensor new_tensor(DType dtype, const Shape& shape, Order order, const Initializer& initializer, Pcg32& generator);
LazyTensor reinitialized(const LazyTensor& tensor, const View& view, const Initializer& initializer, Pcg32& generator);
LazyTensor filled(const LazyTensor& tensor, const View& view, const FillRule& rule);
LazyTensor filled(const LazyTensor& tensor, const View& view, Element value);
// `index` is into the view.
LazyTensor with_element(const LazyTensor& tensor, const View& view, const Index& index, Element element);

}  // namespace tensorloupe
