#pragma once
// Tensors in the window, straight from a running program. See docs/live.md.

#include <dlpack/dlpack.h>

#include <concepts>
#include <map>
#include <string>

#include "tensorloupe/tensor.h"

namespace tensorloupe {

// Takes a copy and returns, without waiting for the window, which is started if there is none. Showing a name again
// replaces its values. On the GPU, the copy comes after the work on the storage's stream, or else the default stream.
void show(const Tensor& tensor, const std::string& name = "tensor");
void show(const DLTensor& tensor, const std::string& name = "tensor");
void show(const std::map<std::string, Tensor>& tensors, const std::string& name = "tensors");

// A Matrix or an Array.
template <class Holder>
  requires requires(const Holder& holder) {
    { holder.tensor() } -> std::same_as<Tensor>;
  }
void show(const Holder& holder, const std::string& name = "tensor") {
  show(holder.tensor(), name);
}

}  // namespace tensorloupe
