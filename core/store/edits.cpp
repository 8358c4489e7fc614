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
LazyTensor overwritten(const LazyTensor& tensor, const View& view, WriteBox write) {
  tensor.storage->check_whole();
  const std::vector<Layout> chain = view.resolve(tensor.layout);
  if (is_block_type(tensor.dtype)) cpu::check_has_quantizer(tensor.dtype);
  check_no_self_overlap(chain.front());
  const ViewChange change{tensor.dtype, chain, std::move(write)};
  const LazyStorage& before = *tensor.storage;
  // Where nothing of the old values is left, they need not be read.
  const bool replaces_all = chain.size() == 1 && is_all_of(tensor.dtype, chain.front(), before.bytes());
  const auto make = [change, replaces_all](std::span<const Storage>, const Stretch& output) {
    if (replaces_all && is_block_type(change.dtype)) zero(output.bytes);  // Its blocks are decoded first.
    change.apply(output);
  };
  const Recipe recipe{make, change.grain(), false, bytes_in_reach(tensor.dtype, chain.front())};
  return {replaces_all ? LazyStorage::made(before.bytes(), {}, recipe, before.file_offset())
                       : LazyStorage::changed(tensor.storage, recipe),
          tensor.dtype, tensor.layout};
}

}  // namespace

LazyTensor new_tensor(DType dtype, const Shape& shape, Order order, const Initializer& initializer, Pcg32& generator) {
  if (is_block_type(dtype)) return converted(new_tensor(DType::f32, shape, order, initializer, generator), dtype);
  const Layout layout = Layout::dense(shape, order);
  // Its bytes are all replaced, so they are never asked for.
  const LazyTensor blank{LazyStorage::made(memory_bytes(dtype, layout.count()), {}, {}), dtype, layout};
  return reinitialized(blank, View(shape), initializer, generator);
}

LazyTensor reinitialized(const LazyTensor& tensor, const View& view, const Initializer& initializer, Pcg32& generator) {
  return filled(tensor, view, plan_fill(initializer, tensor.dtype, view.shape(), generator));
}

LazyTensor filled(const LazyTensor& tensor, const View& view, const FillRule& rule) {
  if (is_block_type(tensor.dtype)) cpu::check_quantizable(tensor.dtype, rule.constant);
  return overwritten(tensor, view, [rule, shape = view.shape()](const Slab& box, const Tensor& target) {
    fill_box(target, box.origin, shape, rule);
  });
}

LazyTensor filled(const LazyTensor& tensor, const View& view, Element value) {
  if (is_block_type(tensor.dtype)) cpu::check_quantizable(tensor.dtype, value.value());
  return overwritten(tensor, view, [value](const Slab&, const Tensor& target) { fill_with(target, value); });
}

LazyTensor with_element(const LazyTensor& tensor, const View& view, const Index& index, Element element) {
  check_index(index, view.shape());
  View one(tensor.layout.shape);
  for (const int64_t position : view.source_index(index)) one.select(0, position);
  return filled(tensor, one, element);
}

}  // namespace tensorloupe
