#include "core/formats/stored_elements.h"

#include <algorithm>
#include <cstring>

#include "core/base/progress.h"
#include "core/base/remote_files.h"
#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/memory.h"
#include "core/compute/statistics.h"
#include "core/formats/saved_types.h"
#include "core/store/tensor_cache.h"
#include "core/tensor/casting.h"
#include "core/tensor/element.h"
#include "core/tensor/packing.h"

namespace tensorloupe {
namespace {

constexpr int64_t kChunkElements = int64_t{1} << 20;

// Every read but the last must end on a byte.
ByteReader unpacking(ByteReader packed_reader, DType dtype) {
  return [packed_reader = std::move(packed_reader), dtype](std::span<std::byte> out) {
    std::vector<std::byte> packed(packed_bytes(dtype, std::ssize(out)));
    packed_reader(packed);
    unpack_bits(packed, info(dtype).encoding.bits, out);
  };
}

ByteReader swapping(ByteReader reader, DType dtype) {
  const int word = element_size(part_type(dtype));
  return [reader = std::move(reader), word](std::span<std::byte> out) {
    reader(out);
    for (size_t i = 0; i < out.size(); i += word) std::ranges::reverse(out.subspan(i, word));
  };
}

class FilePart final : public IndirectBytes {
 public:
  FilePart(SharedFile whole, Reach bytes) : whole_(std::move(whole)), bytes_(bytes) {}
  int64_t size() override { return bytes_.length(); }
  void read(int64_t offset, std::span<std::byte> out) override { whole_->read(bytes_.first + offset, out); }

 private:
  SharedFile whole_;
  Reach bytes_;
};

}  // namespace

SharedFile part_of_file(const SharedFile& file, Reach bytes) {
  return std::make_shared<const InputFile>(file->path(), std::make_shared<FilePart>(file, bytes));
}

ByteSource file_range(SharedFile file, int64_t offset) {
  return SeekableSource{[file = std::move(file), offset](int64_t position, std::span<std::byte> out) {
    file->read(offset + position, out);
  }};
}

std::string tensor_context(const InputFile& file, std::string_view tensor_name) {
  return printable(address_or_path(file.path())) + ": tensor " + in_quotes(tensor_name);
}

LazyTensor lazy_elements(const StoredElements& stored, ByteSource source, std::string context,
                         std::optional<int64_t> file_offset) {
  const DType dtype = stored.dtype;
  if (info(dtype).encoding.bits < 8) source = [source, dtype] { return unpacking(source(), dtype); };
  if (stored.big_endian) source = [source, dtype] { return swapping(source(), dtype); };
  const Layout layout = Layout::dense(stored.shape, stored.order);
  return {LazyStorage::read(memory_bytes(dtype, layout.count()), std::move(source), std::move(context), file_offset,
                            info(dtype).encoding.bits >= 8 && !stored.big_endian),
          dtype, layout};
}

LazyTensor damaged_tensor(const StoredElements& stored, Damage damage) {
  const Layout layout = Layout::dense(stored.shape, stored.order);
  return {LazyStorage::damaged(memory_bytes(stored.dtype, layout.count()), std::move(damage)), stored.dtype, layout};
}

Damage cut_short(const InputFile& file, std::string_view name, int64_t bytes, int64_t present) {
  const int64_t missing = bytes - std::clamp<int64_t>(present, 0, bytes);
  return {tensor_context(file, name),
          fmt("it lacks {} of its {}, because the data ends too soon; the download or save may be unfinished",
              with_commas(missing), counted(bytes, "byte")),
          missing};
}

LazyTensor elements_at(const SharedFile& file, int64_t offset, const StoredElements& stored, std::string_view name) {
  const int64_t bytes = packed_bytes(stored.dtype, element_count(stored.shape));
  if (bytes > 0 && bytes > file->size() - offset)
    return damaged_tensor(stored, cut_short(*file, name, bytes, file->size() - offset));
  return lazy_elements(stored, file_range(file, std::min(offset, file->size())), tensor_context(*file, name),
                       file->offset_on_disk(offset));
}

int64_t end_of_nonzero_bytes(const InputFile& file, Reach range) {
  while (range.length() > 0) {
    const int64_t start = std::max(range.first, range.end - kChunkElements);
    report_progress(0, 1);
    const size_t last = file.read_text(start, range.end - start).find_last_not_of('\0');
    if (last != std::string::npos) return start + static_cast<int64_t>(last) + 1;
    range.end = start;
  }
  return range.first;
}

LazyTensor parsed_elements(std::vector<double> values, const Shape& shape, bool are_complex) {
  const auto kept = std::make_shared<const std::vector<double>>(std::move(values));
  const auto copy = [kept](std::span<const Storage>, const Stretch& output) {
    if (output.bytes.bytes == 0) return;
    backend_for(output.bytes.device)
        .copy_bytes(output.bytes.data(), reinterpret_cast<const std::byte*>(kept->data()) + output.first,
                    output.bytes.bytes);
  };
  return {LazyStorage::made(std::ssize(*kept) * element_size(DType::f64), {}, {copy, 1}),
          are_complex ? DType::c128 : DType::f64, Layout::dense(shape)};
}

ElementStream::ElementStream(const SaveJob& job, const NamedTensor& named, Order order)
    : job_(job),
      named_(named),
      from_(named.tensor.dtype),
      to_(job.dtype_of(named)),
      count_(named.tensor.layout.count()) {
  const LazyTensor& tensor = named.tensor;
  const bool whole =
      tensor.layout.is_dense(order) && count_ * element_size(from_) == tensor.storage->bytes() && count_ > 0;
  if (std::optional<ByteReader> direct = whole ? job.cache.read_directly(tensor.storage) : std::nullopt) {
    reader_ = std::move(*direct);
    return;
  }
  const ProgressScope loading(0, 0, 1);
  Tensor opened = job.cache.open(tensor);
  // Across its memory, each chunk of a streamed tensor would cost a pass over all of it.
  if (is_streamed(opened.storage) && !lie_alike(tensor.layout, Layout::dense(tensor.layout.shape, order)))
    opened = job.cache.open(lazy_dense_copy(tensor, order));
  reader_ = element_reader(opened, order);
}

std::span<const std::byte> ElementStream::next() {
  report_progress(done_, count_);
  const int64_t count = std::min(count_ - done_, kChunkElements);
  if (count == 0) return {};
  const ProgressScope scope(done_, count, count_);
  chunk_.resize(count * element_size(from_));
  reader_(chunk_);
  done_ += count;
  if (from_ == to_) return chunk_;
  convert(count);
  if (done_ == count_) note_losses();
  return converted_;
}

void ElementStream::convert(int64_t count) {
  converted_.resize(count * element_size(to_));
  const Layout flat = Layout::dense({count});
  const Tensor before = external_tensor(Device::cpu, chunk_.data(), from_, flat);
  const Tensor after = external_tensor(Device::cpu, converted_.data(), to_, flat);
  out_of_range_ += cast_elements(before, after);
  if (holds_every_value(to_, from_)) return;
  if (!is_integer(info(from_).encoding)) {
    // Most chunks have no zeros, and so need no second pass.
    if (const int64_t zeros = compute_statistics(after).zeros; zeros > 0)
      underflowed_ += zeros - compute_statistics(before).zeros;
  } else if (info(to_).encoding.kind == Kind::floating) {
    const Tensor back = allocate_tensor(Device::cpu, from_, {count});
    cast_elements(after, back);
    const size_t size = element_size(from_);
    for (size_t at = 0; at < chunk_.size(); at += size)
      rounded_integers_ += std::memcmp(&chunk_[at], back.storage.data() + at, size) != 0 ? 1 : 0;
  }
}

void ElementStream::note_losses() const {
  const auto note = [&](int64_t count, std::string_view noun, std::string_view what) {
    if (count > 0)
      job_.notes.push_back(
          fmt("tensor {}: {} {} {}", in_quotes(named_.name), counted(count, noun), what, info(to_).name));
  };
  note(out_of_range_, "value", "did not fit");
  note(underflowed_, "value", "underflowed to zero in");
  note(rounded_integers_ - out_of_range_, "integer", "changed in rounding to");
}

std::span<const std::byte> ElementStream::next_packed() {
  const std::span<const std::byte> elements = next();
  if (info(to_).encoding.bits >= 8) return elements;
  packed_.resize(packed_bytes(to_, std::ssize(elements)));
  pack_bits(elements, info(to_).encoding.bits, packed_);
  return packed_;
}

void write_packed(const SaveJob& job, const NamedTensor& named, Order order) {
  ElementStream stream(job, named, order);
  for (auto chunk = stream.next_packed(); !chunk.empty(); chunk = stream.next_packed()) job.out.write(chunk);
}

void for_each_with_progress(std::span<const NamedTensor> tensors, const std::function<void(const NamedTensor&)>& work) {
  int64_t total = 0;
  for (const NamedTensor& named : tensors) total += named.tensor.layout.count();
  int64_t done = 0;
  for (const NamedTensor& named : tensors) {
    const ProgressScope scope(done, named.tensor.layout.count(), total);
    work(named);
    done += named.tensor.layout.count();
  }
}

}  // namespace tensorloupe
