#include "core/store/lazy_tensor.h"

#include "core/base/text.h"
#include "core/compute/memory.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {

ByteReader SeekableSource::operator()() const {
  return [read = read_at, position = int64_t{0}](std::span<std::byte> out) mutable {
    read(position, out);
    position += std::ssize(out);
  };
}

ByteReader element_reader(const Tensor& tensor, Order order) {
  const Tensor ordered = order == Order::row_major ? tensor : tensor.with_layout(tensor.layout.transposed());
  return [ordered, position = int64_t{0}](std::span<std::byte> out) mutable {
    download(ordered, position, out);
    position += std::ssize(out) / element_size(ordered.dtype);
  };
}

LazyStorage::Pointer LazyStorage::read(int64_t bytes, ByteSource source, std::string context,
                                       std::optional<int64_t> file_offset, bool is_verbatim) {
  auto storage = std::make_shared<LazyStorage>();
  storage->bytes_ = bytes;
  storage->file_offset_ = file_offset;
  storage->is_verbatim_ = is_verbatim;
  // Small ones gain nothing from it, and a file may hold very many.
  constexpr int64_t kSmallestSeekable = 4096;
  if (const auto* seekable = source.target<SeekableSource>(); seekable != nullptr && bytes >= kSmallestSeekable) {
    storage->seekable_ = [read = seekable->read_at, context](int64_t offset, std::span<std::byte> out) {
      in_context(context, [&] { read(offset, out); });
    };
  }
  storage->source_ = [source = std::move(source), context = std::move(context)]() -> ByteReader {
    return [reader = in_context(context, source), context](std::span<std::byte> out) {
      in_context(context, [&] { reader(out); });
    };
  };
  return storage;
}

LazyStorage::Pointer LazyStorage::held(Storage storage) {
  auto lazy = std::make_shared<LazyStorage>();
  lazy->bytes_ = storage.bytes;
  lazy->source_ = [bytes = Tensor{storage, DType::u8, Layout::dense({storage.bytes})}] {
    return element_reader(bytes, Order::row_major);
  };
  lazy->kept_ = std::move(storage);
  return lazy;
}

LazyStorage::Pointer LazyStorage::made(int64_t bytes, std::vector<Pointer> inputs, Recipe recipe,
                                       std::optional<int64_t> file_offset) {
  auto storage = std::make_shared<LazyStorage>();
  storage->bytes_ = bytes;
  storage->file_offset_ = file_offset;
  storage->recipe_ = std::move(recipe);
  for (const Pointer& input : inputs) {
    if (input->damage_) storage->damage_ = input->damage_;
  }
  storage->inputs_ = std::move(inputs);
  return storage;
}

LazyStorage::Pointer LazyStorage::changed(Pointer before, Recipe recipe) {
  auto storage = std::make_shared<LazyStorage>();
  storage->bytes_ = before->bytes_;
  storage->file_offset_ = before->file_offset_;
  storage->recipe_ = std::move(recipe);
  storage->damage_ = before->damage_;
  storage->before_ = std::move(before);
  return storage;
}

LazyStorage::Pointer LazyStorage::damaged(int64_t bytes, Damage damage) {
  auto storage = std::make_shared<LazyStorage>();
  storage->bytes_ = bytes;
  storage->damage_ = std::make_shared<const Damage>(std::move(damage));
  return storage;
}

void LazyStorage::check_whole() const {
  if (damage_) fail("{}: {}", damage_->context, damage_->reason);
}

Reach LazyTensor::byte_reach() const { return bytes_in_reach(dtype, layout); }

LazyTensor apply_view(const LazyTensor& tensor, const View& view) {
  const std::vector<Layout> chain = view.resolve(tensor.layout);
  LazyTensor result = tensor;
  for (size_t i = 0; i < chain.size(); ++i) {
    if (i > 0) result = lazy_dense_copy(result, Order::row_major);
    result.layout = chain[i];
  }
  return result;
}

LazyTensor lazy_dense_copy(const LazyTensor& tensor, Order order, std::optional<DType> dtype) {
  const Layout dense = Layout::dense(tensor.layout.shape, order);
  const DType to = dtype.value_or(value_type(tensor.dtype));
  return {LazyStorage::made(memory_bytes(to, dense.count()), {tensor.storage},
                            casting_recipe(tensor.dtype, tensor.layout, to, dense)),
          to, dense};
}

LazyTensor lazy_part(const LazyTensor& tensor, ComplexPart part) {
  if (!is_complex(tensor.dtype)) return tensor;
  if (part == ComplexPart::real || part == ComplexPart::imaginary)
    return {tensor.storage, part_type(tensor.dtype), part_layout(tensor.layout, part)};
  return made_on_host(DType::f64, tensor.layout.shape, {tensor},
                      [part](auto inputs, const Tensor& output) { write_polar_part(inputs.front(), part, output); });
}

LazyTensor made_on_host(DType dtype, const Shape& shape, const std::vector<LazyTensor>& inputs, HostWrite write) {
  const Layout layout = Layout::dense(shape);
  std::vector<LazyStorage::Pointer> storages;
  storages.reserve(inputs.size());
  for (const LazyTensor& input : inputs) storages.push_back(input.storage);
  auto make = [=, write = std::move(write)](std::span<const Storage> loaded, const Stretch& output) {
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < loaded.size(); ++i) {
      const Tensor tensor{loaded[i], inputs[i].dtype, inputs[i].layout};
      const bool is_plain = tensor.layout.offset == 0 && tensor.layout.is_dense(Order::row_major);
      tensors.push_back(is_plain ? tensor : dense_copy(tensor));
    }
    write(tensors, {output.bytes, dtype, layout});
  };
  return {LazyStorage::made(memory_bytes(dtype, layout.count()), std::move(storages),
                            {.make = std::move(make), .needs_host = true}),
          dtype, layout};
}

int64_t LazyStorage::input_bytes() const {
  int64_t total = 0;
  for (const Pointer& input : inputs_) total += input->input_bytes();
  return inputs_.empty() ? bytes_ : total;
}

}  // namespace tensorloupe
