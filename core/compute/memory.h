#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/compute/color_scale.h"
#include "core/tensor/dtype.h"
#include "core/tensor/element.h"
#include "core/tensor/layout.h"
#include "tensorloupe/tensor.h"

// Allocating tensors and moving their elements.
namespace tensorloupe {

// Not initialized. Throws OutOfMemory.
Tensor allocate_tensor(Device device, DType dtype, const Shape& shape, Order order = Order::row_major);
// Shares the memory.
Storage part_of(const Storage& storage, Reach bytes);
Storage copy_storage(const Storage& storage, Device device);
// Copies only if it is elsewhere.
Storage on_device(const Storage& storage, Device device);
// Only the part of the storage that the layout reaches, so the offset may change.
Tensor on_device(const Tensor& tensor, Device device);

// Fails for a layout that leaves its storage, or memory that is not aligned to the elements.
void check_tensor(const Tensor& tensor);
// Fails for read-only memory, and for a layout that overlaps itself.
void check_writable(const Tensor& tensor);

// By address, so it also sees through two storages over one block.
bool share_memory(const Tensor& a, const Tensor& b);

// The two must have the same type, shape and device, and not overlap. copy_tensor has none of these limits.
void copy_elements(const Tensor& from, const Tensor& to);
Tensor dense_copy(const Tensor& tensor, Order order = Order::row_major);
// Between types, block types too, on one device, without overlap. Returns how many values did not fit.
int64_t cast_elements(const Tensor& from, const Tensor& to);
// What that would return.
int64_t count_misfits(const Tensor& tensor, DType dtype);

// `value` is one element, or as many as the last axis has.
void fill_with(const Tensor& tensor, std::span<const std::byte> value);
void fill_with(const Tensor& tensor, Element value);
void zero(const Storage& storage);
// The elements whose indices are inside both.
void copy_common_corner(const Tensor& from, const Tensor& to);

// Sets every element of the tensor that it is given.
using Write = std::function<void(const Tensor&)>;
// `chain` is from View::resolve. Where the view is a copy, writes to the copy and puts it back.
void write_through(const Storage& storage, DType dtype, std::span<const Layout> chain, const Write& write);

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
