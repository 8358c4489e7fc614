#pragma once

#include <span>
#include <vector>

#include "core/compute/color_scale.h"
#include "core/tensor/element.h"
#include "core/tensor/tensor.h"

// Allocating tensors and moving their elements.
namespace tensorloupe {

// Not initialized. Throws OutOfMemory.
Tensor allocate_tensor(Device device, DType dtype, const Shape& shape, Order order = Order::row_major);
Storage copy_storage(const Storage& storage, Device device);

// The two must have the same type, shape and device, and not overlap.
void copy_elements(const Tensor& from, const Tensor& to);
Tensor dense_copy(const Tensor& tensor, Order order = Order::row_major);

// Fills host memory with the elements from position `first` on, in row-major order.
void download(const Tensor& tensor, int64_t first, std::span<std::byte> out);
// All of an f64 tensor.
std::vector<double> download_values(const Tensor& tensor);

// Offsets are into the storage, as Layout::offset_of gives them.
std::vector<Element> read_elements(const Tensor& tensor, std::span<const int64_t> offsets);
Element read_element(const Tensor& tensor, const Index& index);
void write_element(const Tensor& tensor, const Index& index, Element element);

// `cells` come from summarize.
std::vector<Shade> download_shades(const Tensor& cells, const ColorScale& scale);

}  // namespace tensorloupe
