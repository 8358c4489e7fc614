#include "core/store/edits.h"

#include "core/compute/memory.h"

namespace tensorloupe {
namespace {

using Write = std::function<void(const Tensor&)>;

// Where the view is a copy, writes to the copy and puts it back.
void write_through(const Storage& storage, DType dtype, std::span<const Layout> chain, const Write& write) {
  const Tensor tensor{storage, dtype, chain.front()};
  if (chain.size() == 1) {
    write(tensor);
    return;
  }
  const Tensor copy = dense_copy(tensor);
  write_through(copy.storage, dtype, chain.subspan(1), write);
  copy_elements(copy, tensor);
}

// `write` sets every element of the view.
LazyTensor overwritten(const LazyTensor& tensor, const View& view, Write write) {
  const std::vector<Layout> chain = view.resolve(tensor.layout);
  check_no_self_overlap(chain.front());
  const auto change = [dtype = tensor.dtype, chain, write = std::move(write)](const Storage& storage) {
    write_through(storage, dtype, chain, write);
  };
  const LazyStorage& before = *tensor.storage;
  LazyTensor result = tensor;
  if (chain.size() == 1 && chain.front().count() * element_size(tensor.dtype) == before.bytes()) {
    // Nothing of the old values is left, so they need not be read.
    const auto compute = [change](const Storage&, const Storage& output) { change(output); };
    result.storage = LazyStorage::computed(before.bytes(), nullptr, compute, before.file_offset());
  } else {
    result.storage = LazyStorage::changed(tensor.storage, change);
  }
  return result;
}

}  // namespace

LazyTensor new_tensor(DType dtype, const Shape& shape, Order order, const Initializer& initializer, Pcg32& generator) {
  const Layout layout = Layout::dense(shape, order);
  const FillRule rule = plan_fill(initializer, dtype, shape, generator);
  const auto compute = [=](const Storage&, const Storage& output) { fill({output, dtype, layout}, rule); };
  return {LazyStorage::computed(layout.count() * element_size(dtype), nullptr, compute), dtype, layout};
}

LazyTensor reinitialized(const LazyTensor& tensor, const View& view, const Initializer& initializer, Pcg32& generator) {
  return filled(tensor, view, plan_fill(initializer, tensor.dtype, view.shape(), generator));
}

LazyTensor filled(const LazyTensor& tensor, const View& view, const FillRule& rule) {
  return overwritten(tensor, view, [rule](const Tensor& target) { fill(target, rule); });
}

LazyTensor filled(const LazyTensor& tensor, const View& view, Element value) {
  return overwritten(tensor, view, [value](const Tensor& target) { fill_with(target, value); });
}

LazyTensor with_element(const LazyTensor& tensor, const View& view, const Index& index, Element element) {
  check_index(index, view.shape());
  const auto change = [dtype = tensor.dtype, layout = tensor.layout, place = view.source_index(index),
                       element](const Storage& storage) { write_element({storage, dtype, layout}, place, element); };
  return {LazyStorage::changed(tensor.storage, change), tensor.dtype, tensor.layout};
}

}  // namespace tensorloupe
