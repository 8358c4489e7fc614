#pragma once

#include <span>
#include <vector>

#include "core/store/lazy_tensor.h"
#include "core/tensor/element.h"

// Edits that give a tensor new memory, and so part it from any that shared the old. As in edits.h, arguments are
// checked at once and the work waits.
namespace tensorloupe {

// `elements` are in row-major order. A single one fills the shape.
LazyTensor tensor_of_elements(std::vector<Element> elements, const Shape& shape);

// Elements whose index is still inside keep their values; the rest get `fill`.
LazyTensor resized(const LazyTensor& tensor, const Shape& shape, Element fill);
// `more` has the same type, and the same shape but for `axis`, where it may also have no axis at all.
LazyTensor appended(const LazyTensor& tensor, int axis, const LazyTensor& more);
// Their shapes are the same but for `axis`.
LazyTensor joined(std::span<const LazyTensor> tensors, int axis, DType dtype, Order order);
// Each piece has the type and the rank, and lies within the shape.
LazyTensor placed_together(DType dtype, const Shape& shape, std::span<const std::pair<Index, LazyTensor>> pieces);
// See pitched_layout. The gaps are zeroed.
LazyTensor relaid(const LazyTensor& tensor, Order order, int64_t pitch);
LazyTensor converted(const LazyTensor& tensor, DType dtype);
// In one storage, back to back.
std::vector<LazyTensor> packed_together(std::span<const LazyTensor> tensors);

// `more` with the rank that `appended` would give it, if its shape fits.
std::optional<Layout> layout_to_append(const Shape& shape, int axis, const Layout& more);

}  // namespace tensorloupe
