#pragma once

#include "core/store/lazy_tensor.h"

namespace tensorloupe {

// Fails for a tensor that would be far larger than the file that describes it.
void check_unstored_size(const Shape& shape);

// A sparse tensor with the zeros filled in. `indices` has a row for each sparse axis and a column for each of `values`,
// which may have the further axes. Repeated indices add up.
LazyTensor from_coordinates(const LazyTensor& indices, const LazyTensor& values, const Shape& shape);

}  // namespace tensorloupe
