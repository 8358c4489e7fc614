#include "core/store/edits.h"

#include "core/compute/cpu/ggml.h"
#include "core/compute/memory.h"
#include "core/compute/quantized.h"
#include "core/store/rebuilds.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

// For a layout that does not overlap itself.
bool is_all_of(DType dtype, const Layout& layout, int64_t storage_bytes) {
  const bool has_whole_blocks = !is_block_type(dtype) || layout.count() % block_type(dtype).elements == 0;
  return has_whole_blocks && memory_bytes(dtype, layout.count()) == storage_bytes;
}

// `write` sets every element of the view.
LazyTensor overwritten(const LazyTensor& tensor, const View& view, Write write) {
  tensor.storage->check_whole();
  const std::vector<Layout> chain = view.resolve(tensor.layout);
  if (is_block_type(tensor.dtype)) cpu::check_has_quantizer(tensor.dtype);
  check_no_self_overlap(chain.front());
  const auto change = [dtype = tensor.dtype, chain, write = std::move(write)](const Storage& storage) {
    (is_block_type(dtype) ? write_quantized : write_through)(storage, dtype, chain, write);
  };
  const LazyStorage& before = *tensor.storage;
  LazyTensor result = tensor;
  if (chain.size() == 1 && is_all_of(tensor.dtype, chain.front(), before.bytes())) {
    // Nothing of the old values is left, so they need not be read.
    const auto compute = [change, is_decoded_first = is_block_type(tensor.dtype)](const Storage&,
                                                                                  const Storage& output) {
      if (is_decoded_first) zero(output);
      change(output);
    };
    result.storage = LazyStorage::computed(before.bytes(), nullptr, compute, before.file_offset());
  } else {
    result.storage = LazyStorage::changed(tensor.storage, change);
  }
  return result;
}

}  // namespace

LazyTensor new_tensor(DType dtype, const Shape& shape, Order order, const Initializer& initializer, Pcg32& generator) {
  if (is_block_type(dtype)) return converted(new_tensor(DType::f32, shape, order, initializer, generator), dtype);
  const Layout layout = Layout::dense(shape, order);
  const FillRule rule = plan_fill(initializer, dtype, shape, generator);
  const auto compute = [=](const Storage&, const Storage& output) { fill({output, dtype, layout}, rule); };
  return {LazyStorage::computed(layout.count() * element_size(dtype), nullptr, compute), dtype, layout};
}

LazyTensor reinitialized(const LazyTensor& tensor, const View& view, const Initializer& initializer, Pcg32& generator) {
  return filled(tensor, view, plan_fill(initializer, tensor.dtype, view.shape(), generator));
}

LazyTensor filled(const LazyTensor& tensor, const View& view, const FillRule& rule) {
  if (is_block_type(tensor.dtype)) cpu::check_quantizable(tensor.dtype, rule.constant);
  return overwritten(tensor, view, [rule](const Tensor& target) { fill(target, rule); });
}

LazyTensor filled(const LazyTensor& tensor, const View& view, Element value) {
  if (is_block_type(tensor.dtype)) cpu::check_quantizable(tensor.dtype, value.value());
  return overwritten(tensor, view, [value](const Tensor& target) { fill_with(target, value); });
}

LazyTensor with_element(const LazyTensor& tensor, const View& view, const Index& index, Element element) {
  check_index(index, view.shape());
  View one(tensor.layout.shape);
  for (const int64_t position : view.source_index(index)) one.select(0, position);
  return filled(tensor, one, element);
}

}  // namespace tensorloupe
