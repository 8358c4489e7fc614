#include "tensorloupe/tensor.h"

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/memory.h"
#include "core/tensor/view.h"
#include "tensorloupe/arena.h"
#include "tensorloupe/element_types.h"

namespace tensorloupe {

uint64_t detail::nearest_bits(DType dtype, double value) { return Element::nearest(dtype, value).bits; }
double detail::value_of_bits(DType dtype, uint64_t bits) { return Element{dtype, bits}.value(); }

Tensor make_tensor(Device device, DType dtype, const Shape& shape, Order order) {
  const Layout layout = Layout::dense(shape, order);
  return {backend_for(device).allocate_for_caller(layout.count() * element_size(dtype)), dtype, layout};
}

Tensor external_tensor(Device device, void* data, DType dtype, const Layout& layout,
                       const std::shared_ptr<void>& owner) {
  // Negative strides reach below `data`, and a storage starts at its lowest byte.
  const Reach reach = reach_of(layout);
  const Reach bytes = reach.times(element_size(dtype));
  std::byte* lowest = data == nullptr ? nullptr : static_cast<std::byte*>(data) + bytes.first;
  Tensor tensor{{{owner, lowest}, bytes.length(), device}, dtype, layout};
  tensor.layout.offset = reach.length() == 0 ? 0 : layout.offset - reach.first;
  check_tensor(tensor);
  return tensor;
}

Tensor view_of(const Tensor& tensor, std::string_view expression) {
  check_tensor(tensor);
  const std::vector<Layout> chain = parse_view(expression, tensor.layout.shape).resolve(tensor.layout);
  if (chain.size() > 1) fail("strides cannot express {}; copy the tensor first", in_quotes(expression));
  return tensor.with_layout(chain.front());
}

Arena::Arena(Device device, CudaStream stream)
    : device_(device),
      allocate_(std::make_shared<std::function<Storage(int64_t)>>(backend_for(device).make_arena(stream))) {}

Storage Arena::allocate(int64_t bytes) const {
  if (bytes < 0) fail("cannot allocate {} bytes", bytes);
  return (*allocate_)(bytes);
}

}  // namespace tensorloupe
