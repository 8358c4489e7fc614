#pragma once

#include <optional>

#include "core/compute/picking.h"
#include "core/store/lazy_tensor.h"

// Decoded weights, as f32 that either device makes from the stored parts, a stretch at a time.
namespace tensorloupe::quantized {

using UnpackBox = std::function<void(std::span<const Tensor> parts, const Slab& box, const Tensor& out)>;
LazyTensor unpacked_by_boxes(const Shape& shape, std::span<const LazyTensor> parts, UnpackBox unpack,
                             bool reads_across_memory = false);
// Its memory, in row-major order.
LazyTensor as_bytes(const LazyTensor& tensor);
// How many values of a row one item of a job takes.
int64_t run_length(Device device);

// Codes that lie one after another, from the lowest bits of their bytes on.
struct CodeStream {
  LazyTensor codes;
  int bits;
  int64_t group;
  LazyTensor scales;
  LazyTensor levels;  // What each code stands for.
  float offset = 0;
  bool is_high_first = false;
};
LazyTensor unpacked(const Shape& shape, const CodeStream& stream);

}  // namespace tensorloupe::quantized
