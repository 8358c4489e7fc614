#include "core/formats/stored_elements.h"

#include <algorithm>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/compute/cpu/parallel.h"
#include "core/compute/memory.h"
#include "core/store/tensor_cache.h"
#include "core/tensor/element.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {
namespace {

constexpr int64_t kChunkElements = int64_t{1} << 20;

// Elements fill the little-endian bit stream from its low end. Every read but the last must end on a byte.
ByteReader unpacking(ByteReader packed_reader, DType dtype) {
  return [packed_reader = std::move(packed_reader), dtype](std::span<std::byte> out) {
    const int bits = info(dtype).encoding.bits;
    std::vector<std::byte> packed(packed_bytes(dtype, std::ssize(out)) + 1);
    packed_reader(std::span(packed).first(packed.size() - 1));
    for (size_t i = 0; i < out.size(); ++i) {
      const size_t bit = i * bits;
      const auto pair =
          std::to_integer<unsigned>(packed[bit / 8]) | (std::to_integer<unsigned>(packed[bit / 8 + 1]) << 8);
      out[i] = static_cast<std::byte>((pair >> (bit % 8)) & low_mask(bits));
    }
  };
}

std::vector<std::byte> pack(std::span<const std::byte> elements, DType dtype) {
  const int bits = info(dtype).encoding.bits;
  std::vector<std::byte> packed(packed_bytes(dtype, std::ssize(elements)) + 1);
  for (size_t i = 0; i < elements.size(); ++i) {
    const size_t bit = i * bits;
    const unsigned pair = std::to_integer<unsigned>(elements[i]) << (bit % 8);
    packed[bit / 8] |= static_cast<std::byte>(pair);
    packed[bit / 8 + 1] |= static_cast<std::byte>(pair >> 8);
  }
  packed.pop_back();
  return packed;
}

ByteReader swapping(ByteReader reader, DType dtype) {
  const int word = element_size(dtype == DType::c64 ? DType::f32 : dtype);
  return [reader = std::move(reader), word](std::span<std::byte> out) {
    reader(out);
    for (size_t i = 0; i < out.size(); i += word) std::ranges::reverse(out.subspan(i, word));
  };
}

}  // namespace

ByteSource file_range(SharedFile file, int64_t offset) {
  return [file = std::move(file), offset]() -> ByteReader {
    return [file, position = offset](std::span<std::byte> out) mutable {
      file->read(position, out);
      position += std::ssize(out);
    };
  };
}

std::string tensor_context(const InputFile& file, std::string_view tensor_name) {
  return fmt("{}: tensor {}", printable(file.path().string()), in_quotes(tensor_name));
}

LazyTensor lazy_elements(const StoredElements& stored, ByteSource source, std::string context,
                         std::optional<int64_t> file_offset) {
  const DType dtype = stored.dtype;
  if (info(dtype).encoding.bits < 8) source = [source, dtype] { return unpacking(source(), dtype); };
  if (stored.big_endian) source = [source, dtype] { return swapping(source(), dtype); };
  const Layout layout = Layout::dense(stored.shape, stored.order);
  return {LazyStorage::read(layout.count() * element_size(dtype), std::move(source), std::move(context), file_offset),
          dtype, layout};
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
  Tensor loaded = job.cache.load(tensor);
  if (order == Order::column_major) loaded.layout = loaded.layout.transposed();
  reader_ = [loaded, position = int64_t{0}](std::span<std::byte> out) mutable {
    download(loaded, position, out);
    position += std::ssize(out) / element_size(loaded.dtype);
  };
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
  if (done_ == count_ && out_of_range_ > 0) {
    job_.notes.push_back(
        fmt("tensor {}: {} did not fit {}", in_quotes(named_.name), counted(out_of_range_, "value"), info(to_).name));
  }
  return converted_;
}

void ElementStream::convert(int64_t count) {
  const int from_size = element_size(from_);
  const int to_size = element_size(to_);
  converted_.resize(count * to_size);
  std::atomic<int64_t> misfits = 0;
  cpu::parallel_for(count, cpu::kGrain / 8, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) {
      const Element before = Element::load(from_, &chunk_[i * from_size]);
      cast(before, to_).store(&converted_[i * to_size]);
      if (!fits(info(to_).encoding, before.value())) ++misfits;
    }
  });
  out_of_range_ += misfits;
}

std::span<const std::byte> ElementStream::next_packed() {
  const std::span<const std::byte> elements = next();
  if (info(to_).encoding.bits >= 8) return elements;
  converted_ = pack(elements, to_);
  return converted_;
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
