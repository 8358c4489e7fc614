#include "core/store/edits.h"

#include "core/compute/memory.h"

namespace tensorloupe {
namespace {

// Where the view is a copy, fills the copy and writes it back.
void fill_through(const Storage& storage, DType dtype, std::span<const Layout> chain, const FillRule& rule) {
  const Tensor tensor{storage, dtype, chain.front()};
  if (chain.size() == 1) {
    fill(tensor, rule);
    return;
  }
  const Tensor copy = dense_copy(tensor);
  fill_through(copy.storage, dtype, chain.subspan(1), rule);
  copy_elements(copy, tensor);
}

}  // namespace

LazyTensor new_tensor(DType dtype, const Shape& shape, Order order, const Initializer& initializer, Pcg32& generator) {
  const Layout layout = Layout::dense(shape, order);
  const FillRule rule = plan_fill(initializer, dtype, shape, generator);
  const auto compute = [=](const Storage&, const Storage& output) { fill({output, dtype, layout}, rule); };
  return {LazyStorage::computed(layout.count() * element_size(dtype), nullptr, compute), dtype, layout};
}

LazyTensor reinitialized(const LazyTensor& tensor, const View& view, const Initializer& initializer, Pcg32& generator) {
  const FillRule rule = plan_fill(initializer, tensor.dtype, view.shape(), generator);
  const std::vector<Layout> chain = view.resolve(tensor.layout);
  const auto change = [dtype = tensor.dtype, chain, rule](const Storage& storage) {
    fill_through(storage, dtype, chain, rule);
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

LazyTensor with_element(const LazyTensor& tensor, const View& view, const Index& index, Element element) {
  check_index(index, view.shape());
  const auto change = [dtype = tensor.dtype, layout = tensor.layout, place = view.source_index(index),
                       element](const Storage& storage) { write_element({storage, dtype, layout}, place, element); };
  return {LazyStorage::changed(tensor.storage, change), tensor.dtype, tensor.layout};
}

}  // namespace tensorloupe
