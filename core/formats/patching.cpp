#include "core/formats/patching.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/base/progress.h"
#include "core/formats/format_table.h"
#include "core/formats/gzip.h"
#include "core/formats/stored_elements.h"
#include "core/formats/zip/listing.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {

struct Origin {
  SharedFile file;  // Kept open, so it is still the original after a save has replaced it.
  std::vector<LazyTensor> tensors;
  std::vector<std::string> names;
  std::map<std::string, std::string> metadata;
};

namespace {

void copy_bytes(const ByteReader& reader, int64_t bytes, const std::function<void(std::span<const std::byte>)>& take) {
  constexpr int64_t kPatchPiece = int64_t{8} << 20;
  std::vector<std::byte> chunk;
  for (int64_t done = 0; done < bytes; done += std::ssize(chunk)) {
    report_progress(done, bytes);
    chunk.resize(std::min(kPatchPiece, bytes - done));
    reader(chunk);
    take(chunk);
  }
}

bool is_patchable(const LazyTensor& before, const LazyTensor& now) {
  if (now.dtype != before.dtype || now.layout != before.layout) return false;
  return now.storage == before.storage ||
         (before.storage->lies_in_file() && now.storage->file_offset() == before.storage->file_offset() &&
          now.storage->bytes() == before.storage->bytes());
}

bool is_still_readable(const InputFile& file) {
  try {
    file.read(0, {});
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<LazyStorage::Pointer> edited_storages(const TensorFile& file) {
  std::set<LazyStorage::Pointer> edited;
  for (size_t i = 0; i < file.tensors.size(); ++i) {
    const NamedTensor& named = file.tensors[i];
    if (!named.decoding && named.tensor.storage != file.origin->tensors[i].storage) edited.insert(named.tensor.storage);
  }
  return {edited.begin(), edited.end()};
}

// In a zip archive, `member` holds the storage, and gets its new checksum.
void overwrite(const SharedFile& source, const LazyStorage::Pointer& storage, const ZipMember* member,
               TensorCache& cache, OutputFile& out) {
  const int64_t start = storage->file_offset().value();
  const int64_t end = start + storage->bytes();
  uint32_t crc = 0;
  const auto add = [&](std::span<const std::byte> bytes) { crc = member != nullptr ? add_to_crc(crc, bytes) : 0; };
  if (member != nullptr) copy_bytes(file_range(source, member->offset)(), start - member->offset, add);
  out.seek(start);
  const Tensor bytes = cache.open({storage, DType::u8, Layout::dense({storage->bytes()})});
  copy_bytes(element_reader(bytes, Order::row_major), storage->bytes(), [&](std::span<const std::byte> chunk) {
    add(chunk);
    out.write(chunk);
  });
  if (member == nullptr) return;
  copy_bytes(file_range(source, end)(), member->offset + member->bytes - end, add);
  for (const int64_t place : member->crc_places) {
    out.seek(source->read_text(place, 4) == "PK\7\10" ? place + 4 : place);
    out.write(std::as_bytes(std::span(&crc, 1)));
  }
}

}  // namespace

void remember_origin(TensorFile& file) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(file.source, ignored);
  if (!format_of(file).is(Format::kPatchable) || file.parts.size() != (is_folder ? 1 : 0) || !file.incomplete.empty() ||
      file.opened_with.decode == Decode::instead_of_parts)
    return;
  auto origin =
      std::make_shared<Origin>(std::make_shared<const InputFile>(is_folder ? file.parts.front() : file.source));
  origin->tensors.reserve(file.tensors.size());
  for (const NamedTensor& named : file.tensors) {
    if (named.tensor.storage->damage() != nullptr) return;
    origin->tensors.push_back(named.tensor);
    origin->names.push_back(named.name);
  }
  origin->metadata = file.metadata;
  if (stamp_of(file.source) == file.stamp) file.origin = std::move(origin);
}

std::string origin_extension(const TensorFile& file) {
  return file.origin ? extension_of(file.origin->file->path()) : "";
}

bool saves_as_patch(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options) {
  if (!file.origin || options.dtype || options.encoding || options.dialect == Dialect::tcnn ||
      extension_of(path) != origin_extension(file) || options.shard_bytes || file.metadata != file.origin->metadata ||
      !std::ranges::equal(file.tensors, file.origin->names, {}, &NamedTensor::name))
    return false;
  for (size_t i = 0; i < file.tensors.size(); ++i) {
    if (!file.tensors[i].decoding && !is_patchable(file.origin->tensors[i], file.tensors[i].tensor)) return false;
  }
  return is_still_readable(*file.origin->file);
}

void write_patched(const TensorFile& file, TensorCache& cache, OutputFile& out) {
  const SharedFile& source = file.origin->file;
  const std::vector<LazyStorage::Pointer> edited = edited_storages(file);
  int64_t total = source->size();
  for (const LazyStorage::Pointer& storage : edited) total += storage->bytes();
  {
    const ProgressScope scope(0, source->size(), total);
    copy_bytes(file_range(source, 0)(), source->size(), [&](std::span<const std::byte> chunk) { out.write(chunk); });
  }
  std::vector<ZipMember> members;
  if (format_of(file).is(Format::kMayBeZip) && kZipReader.recognizes(first_bytes_of(*source)))
    members = list_zip(source, [](auto, const auto&) { return std::nullopt; }).members;
  std::ranges::sort(members, {}, &ZipMember::offset);
  int64_t done = source->size();
  for (const LazyStorage::Pointer& storage : edited) {
    const ProgressScope scope(std::exchange(done, done + storage->bytes()), storage->bytes(), total);
    const auto next = std::ranges::upper_bound(members, storage->file_offset().value(), {}, &ZipMember::offset);
    overwrite(source, storage, next == members.begin() ? nullptr : &*std::prev(next), cache, out);
  }
}

}  // namespace tensorloupe
