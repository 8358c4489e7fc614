#include "core/base/text.h"
#include "core/formats/format_table.h"
#include "core/formats/stored_elements.h"

namespace tensorloupe {

TensorFile read_raw(const SharedFile& file, const Reading& reading) {
  Placement placement = Placement::of(reading, DType::u8, Layout::dense({file->size()}), file->size());
  // Only the bytes in use become the storage, so a small tensor in a large file stays small, and any offset is aligned.
  const Reach range = placement.bytes();
  placement.bits.offset -= range.first * 8;
  const LazyTensor tensor = placed_in(
      LazyStorage::read(range.length(), file_range(file, range.first), printable(file->path().string()), range.first),
      placement);
  TensorFile result{"raw", {{file->path().stem().string(), tensor}}};
  if (const int64_t unused = file->size() - std::min(tensor.file_bytes(), range.length()); unused > 0) {
    result.notes.push_back(
        fmt("the tensor leaves out {} of the {}", with_commas(unused), counted(file->size(), "byte")));
  }
  const bool is_as_written = tensor.layout.is_dense(tensor.layout.nearest_order()) && result.notes.empty();
  if (!is_as_written) result.partly_read = file->path();
  return result;
}

void write_raw(const SaveJob& job) {
  // Nothing records the order, so it is row-major unless the user has said otherwise of these very bytes.
  const bool as_opened = format_of(job.file).is(Format::kBareBytes) && job.options.dialect == Dialect::same_as_source;
  for_each_with_progress(job.file.tensors, [&](const NamedTensor& named) {
    write_packed(job, named, as_opened ? named.tensor.layout.nearest_order() : Order::row_major);
  });
}

}  // namespace tensorloupe
