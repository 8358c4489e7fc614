#include <algorithm>

#include "core/base/text.h"
#include "core/formats/numpy/header.h"
#include "core/formats/zip_archive.h"

namespace tensorloupe {
namespace {

constexpr std::string_view kSuffix = ".npy";

bool recognizes(std::string_view start) { return start.starts_with("PK\3\4") || start.starts_with("PK\5\6"); }

void read_member(const SharedFile& file, const ZipMember& member, TensorFile& result) {
  if (!member.name.ends_with(kSuffix)) throw UnsupportedArray("it is not a .npy file");
  const NpyHeader header = read_npy_header(member.source(), member.bytes);
  const auto after_header = [source = member.source, length = header.data_offset] {
    ByteReader reader = source();
    std::vector<std::byte> skipped(length);
    reader(skipped);
    return reader;
  };
  const std::string name = member.name.substr(0, member.name.size() - kSuffix.size());
  result.tensors.push_back(
      {name, lazy_elements(header.stored, after_header, tensor_context(*file, name), std::nullopt)});
  if (header.has_more) result.partly_read = file->path();
  if (!header.note.empty()) result.notes.push_back(fmt("{}: {}", in_quotes(name), header.note));
}

TensorFile read(const SharedFile& file) {
  TensorFile result{"npz"};
  const std::vector<ZipMember> members = read_zip(file);
  for (const ZipMember& member : members) {
    if (member.name.ends_with("/data.pkl"))
      fail("PyTorch checkpoints are not supported; save the tensors as safetensors");
    try {
      read_member(file, member, result);
    } catch (const UnsupportedArray& reason) {
      result.notes.push_back(fmt("skipped {}: {}", in_quotes(member.name), reason.what()));
      result.partly_read = file->path();
      ++result.skipped_tensors;
    } catch (const Error& error) {
      fail("member {}: {}", in_quotes(member.name), error.what());
    }
  }
  if (result.tensors.empty() && !members.empty())
    fail("the zip archive has no numeric arrays ({})", result.notes.front());
  return result;
}

}  // namespace

const FormatReader kNpzReader{recognizes, read};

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
