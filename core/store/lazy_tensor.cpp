#include "core/store/lazy_tensor.h"

#include "core/base/text.h"
#include "core/compute/memory.h"

namespace tensorloupe {

ByteReader element_reader(const Tensor& tensor, Order order) {
  const Tensor ordered = order == Order::row_major ? tensor : tensor.with_layout(tensor.layout.transposed());
  return [ordered, position = int64_t{0}](std::span<std::byte> out) mutable {
    download(ordered, position, out);
    position += std::ssize(out) / element_size(ordered.dtype);
  };
}

LazyStorage::Pointer LazyStorage::read(int64_t bytes, ByteSource source, std::string context,
                                       std::optional<int64_t> file_offset) {
  auto storage = std::make_shared<LazyStorage>();
  storage->bytes_ = bytes;
  storage->file_offset_ = file_offset;
  storage->source_ = [source = std::move(source), context = std::move(context)]() -> ByteReader {
    return [reader = in_context(context, source), context](std::span<std::byte> out) {
      in_context(context, [&] { reader(out); });
    };
  };
  return storage;
}

LazyStorage::Pointer LazyStorage::computed(int64_t bytes, Pointer input, Compute compute,
                                           std::optional<int64_t> file_offset) {
  return assembled(bytes, {{std::move(input), std::move(compute)}}, file_offset);
}

LazyStorage::Pointer LazyStorage::assembled(int64_t bytes, std::vector<Piece> pieces,
                                            std::optional<int64_t> file_offset) {
  auto storage = std::make_shared<LazyStorage>();
  storage->bytes_ = bytes;
  storage->file_offset_ = file_offset;
  storage->pieces_ = std::move(pieces);
  return storage;
}

LazyStorage::Pointer LazyStorage::changed(Pointer before, Change change) {
  auto storage = std::make_shared<LazyStorage>();
  storage->bytes_ = before->bytes_;
  storage->file_offset_ = before->file_offset_;
  storage->change_ = std::move(change);
  storage->before_ = std::move(before);
  return storage;
}

LazyTensor apply_view(const LazyTensor& tensor, const View& view) {
  const std::vector<Layout> chain = view.resolve(tensor.layout);
  LazyTensor result = tensor;
  for (size_t i = 0; i < chain.size(); ++i) {
    if (i > 0) result = lazy_dense_copy(result, Order::row_major);
    result.layout = chain[i];
  }
  return result;
}

LazyTensor lazy_dense_copy(const LazyTensor& tensor, Order order) {
  const Layout dense = Layout::dense(tensor.layout.shape, order);
  const auto copy = [dtype = tensor.dtype, layout = tensor.layout, dense](const Storage& input, const Storage& output) {
    copy_elements({input, dtype, layout}, {output, dtype, dense});
  };
  return {LazyStorage::computed(dense.count() * element_size(tensor.dtype), tensor.storage, copy), tensor.dtype, dense};
}

}  // namespace tensorloupe
