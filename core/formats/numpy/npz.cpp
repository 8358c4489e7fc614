#include "core/formats/numpy/npz.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/numpy/compound.h"
#include "core/formats/numpy/header.h"
#include "core/formats/zip/writer.h"

namespace tensorloupe {
namespace {

constexpr std::string_view kSuffix = ".npy";

void read_member(const SharedFile& file, const ZipMember& member, TensorFile& result) {
  if (!member.name.ends_with(kSuffix)) throw UnsupportedArray("it is not a .npy file");
  if (!member.is_readable()) throw UnsupportedArray("it is encrypted, or not compressed with deflate");
  const ByteSource source = member_source(file, member, Checksum::checked);
  const NpyHeader header = read_npy_header(source(), member.bytes);
  const auto after_header = [source, length = header.data_offset] {
    ByteReader reader = source();
    std::vector<std::byte> skipped(length);
    reader(skipped);
    return reader;
  };
  const std::string name = member.name.substr(0, member.name.size() - kSuffix.size());
  if (header.is_compound()) return add_compound_array(member_as_file(file, member), header, name, result);
  const int64_t bytes = packed_bytes(header.stored.dtype, element_count(header.stored.shape));
  if (member.is_cut() && !member.is_stored()) {
    result.tensors.push_back(
        {name, damaged_tensor(header.stored, cut_short(*file, name, member.packed_bytes, member.present))});
  } else if (member.is_cut() || header.spare_bytes < 0) {
    const int64_t present = (member.is_stored() ? member.present : member.bytes) - header.data_offset;
    result.tensors.push_back({name, damaged_tensor(header.stored, cut_short(*file, name, bytes, present))});
  } else {
    const auto offset = member.is_stored() ? file->offset_on_disk(member.offset + header.data_offset) : std::nullopt;
    result.tensors.push_back({name, lazy_elements(header.stored, after_header, tensor_context(*file, name), offset)});
  }
  note_ignored_bytes(result, *file, header.spare_bytes, "after " + in_quotes(name));
  if (!header.note.empty()) note_guessed_type(result, header.stored.dtype, fmt("{}: {}", in_quotes(name), header.note));
}

}  // namespace

TensorFile read_npz(const SharedFile& file, const ZipListing& zip) {
  TensorFile result{"npz"};
  for (const ZipMember& member : zip.members) {
    try {
      read_member(file, member, result);
    } catch (const UnsupportedArray& reason) {
      skip_tensor(result, *file, member.name, reason.what());
    } catch (const Error& error) {
      if (!member.is_cut()) fail("member {}: {}", in_quotes(member.name), error.what());
      skip_tensor(result, *file, member.name, "the file ends inside its header");
    }
  }
  if (std::optional<TensorFile> sparse = read_scipy_sparse(file, zip, result)) return std::move(*sparse);
  if (result.tensors.empty() && !zip.members.empty())
    fail("the zip archive has no numeric arrays ({})", result.notes.empty() ? "" : result.notes.front());
  return result;
}

void write_npz(const SaveJob& job) {
  std::vector<NewZipMember> members;
  for (const NamedTensor& named : job.file.tensors) {
    const DType dtype = job.dtype_of(named);
    const std::string header = npy_header(named, dtype);
    // The tensor is loaded only when its turn comes.
    auto next_chunk = [&job, &named, header, stream = std::shared_ptr<ElementStream>()]() mutable {
      if (stream) return stream->next();
      stream = std::make_shared<ElementStream>(job, named, named.tensor.layout.nearest_order());
      return std::as_bytes(std::span(header));
    };
    const int64_t bytes = std::ssize(header) + packed_bytes(dtype, named.tensor.layout.count());
    members.push_back({named.name + std::string(kSuffix), bytes, std::move(next_chunk)});
  }
  write_zip(std::move(members), job.out);
}

}  // namespace tensorloupe
