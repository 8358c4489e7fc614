#pragma once

#include <optional>

#include "core/formats/torch/pickle.h"
#include "core/tensor/element.h"

// NumPy's arrays and scalars, as it pickles them.
namespace tensorloupe::torch {

// An array of objects is only a container.
bool is_numpy_array(const Value& value);
LazyTensor numpy_array(const Pickle& pickle, const Value& value, std::string context);
// Empty for anything but a number.
std::optional<Element> numpy_scalar(const Pickle& pickle, const Value& value);
// Null unless it is an array of objects.
const Value* numpy_objects(const Value& value);

}  // namespace tensorloupe::torch
