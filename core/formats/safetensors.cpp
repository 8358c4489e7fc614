#include <algorithm>
#include <cstring>
#include <tuple>

#include "core/base/text.h"
#include "core/formats/json/fields.h"
#include "core/formats/stored_elements.h"

namespace tensorloupe {
namespace {

constexpr uint64_t kLargestHeader = 100'000'000;
constexpr const char* kMetadataKey = "__metadata__";

uint64_t header_length(std::string_view start) {
  uint64_t length = 0;
  std::memcpy(&length, start.data(), sizeof length);
  return length;
}

bool recognizes(std::string_view start) {
  return start.size() > 8 && header_length(start) <= kLargestHeader && trimmed(start.substr(8)).starts_with('{');
}

DType dtype_named(const std::string& name) {
  const auto found = std::ranges::find(all_dtypes(), name, &DTypeInfo::safetensors_name);
  if (name.empty() || found == all_dtypes().end()) fail("unknown dtype {}", in_quotes(name));
  return found->dtype;
}

void check_whole_bytes(DType dtype, int64_t count) {
  if (count * info(dtype).encoding.bits % 8 != 0) {
    fail("{} of {} do not fill whole bytes, which safetensors requires", counted(count, "element"), info(dtype).name);
  }
}

struct Entry {
  int64_t begin;
  int64_t end;
  std::string name;
  StoredElements stored;
};

Entry read_entry(const std::string& name, const Json& fields) {
  const StoredElements stored{dtype_named(string_field(fields, "dtype")), counts_field(fields, "shape")};
  const std::vector<int64_t> range = counts_field(fields, "data_offsets");
  if (range.size() != 2) fail("\"data_offsets\" must hold 2 numbers, not {}", range.size());
  const int64_t count = element_count(stored.shape);
  check_whole_bytes(stored.dtype, count);
  if (range[1] - range[0] != packed_bytes(stored.dtype, count)) {
    fail("{} {} takes {}, but its offsets {} to {} span {}", info(stored.dtype).name, shape_text(stored.shape),
         counted(packed_bytes(stored.dtype, count), "byte"), range[0], range[1], with_commas(range[1] - range[0]));
  }
  return {range[0], range[1], name, stored};
}

TensorFile read(const SharedFile& file) {
  const auto length = static_cast<int64_t>(header_length(file->read_text(0, 8)));
  const Json header = in_context("safetensors header", [&] { return parse_json(file->read_text(8, length)); });
  TensorFile result{.format = "safetensors", .metadata = strings_field(header, kMetadataKey)};

  std::vector<Entry> entries;
  for (const auto& item : header.items()) {
    if (item.key() == kMetadataKey) continue;
    entries.push_back(
        in_context("tensor " + in_quotes(item.key()), [&] { return read_entry(item.key(), item.value()); }));
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::tie(entry.begin, entry.end); });

  const int64_t data_start = 8 + length;
  const int64_t data_bytes = file->size() - data_start;
  int64_t position = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != position) {
      fail("tensor {} begins at data offset {}, but the one before it ends at {}", in_quotes(entry.name), entry.begin,
           position);
    }
    if (entry.end > data_bytes) {
      fail(
          "the header describes {} of data, but the file holds {}, ending in tensor {}; the download or save may be "
          "unfinished",
          counted(entries.back().end, "byte"), with_commas(data_bytes), in_quotes(entry.name));
    }
    const int64_t offset = data_start + entry.begin;
    result.tensors.push_back(
        {entry.name, lazy_elements(entry.stored, file_range(file, offset), tensor_context(*file, entry.name), offset)});
    position = entry.end;
  }
  if (position != data_bytes)
    fail("the tensors take {}, but {} follow the header", counted(position, "byte"), with_commas(data_bytes));
  return result;
}

}  // namespace

const FormatReader kSafetensorsReader{recognizes, read};

void write_safetensors(const SaveJob& job) {
  // Widest first keeps every tensor aligned.
  std::vector<NamedTensor> tensors = job.file.tensors;
  std::ranges::stable_sort(tensors, std::greater(),
                           [&](const NamedTensor& named) { return element_size(job.dtype_of(named)); });

  Json header = Json::object();
  if (!job.file.metadata.empty()) header[kMetadataKey] = job.file.metadata;
  int64_t position = 0;
  for (const NamedTensor& named : tensors) {
    const DType dtype = job.dtype_of(named);
    const Layout& layout = named.tensor.layout;
    if (named.name == kMetadataKey) fail("safetensors reserves the name {}", kMetadataKey);
    in_context("tensor " + in_quotes(named.name), [&] {
      if (info(dtype).safetensors_name.empty())
        fail("safetensors has no type {}; choose another, or save to JSON", info(dtype).name);
      check_whole_bytes(dtype, layout.count());
    });
    const int64_t end = position + packed_bytes(dtype, layout.count());
    header[named.name] = {
        {"dtype", info(dtype).safetensors_name}, {"shape", layout.shape}, {"data_offsets", {position, end}}};
    position = end;
  }

  std::string text = dump_json(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t length = text.size();
  if (length > kLargestHeader) fail("the header would take {} bytes; safetensors allows {}", length, kLargestHeader);
  job.out.write(std::as_bytes(std::span(&length, 1)));
  job.out.write(text);
  for_each_with_progress(tensors, [&](const NamedTensor& named) { write_packed(job, named, Order::row_major); });
}

}  // namespace tensorloupe
