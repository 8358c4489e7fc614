#pragma once

#include "core/formats/torch/pickler.h"

namespace tensorloupe::torch {

struct NestedPickle {
  std::string bytes;
  std::vector<std::string> left_out;  // The names of values that only Python could make again.
};

// Puts each tensor where its name was in the source's dicts and lists, among their other values. Any other tensor goes
// into the innermost dict that its name begins with. With no source, that is all there is.
using PickleTensor = std::function<void(Pickler&, const NamedTensor&)>;
NestedPickle pickle_in_place(const TensorFile& file, const PickleTensor& write_tensor);

}  // namespace tensorloupe::torch
