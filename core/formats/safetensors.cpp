#include <algorithm>
#include <cstring>
#include <tuple>

#include "core/base/names.h"
#include "core/formats/findings.h"
#include "core/formats/format_table.h"
#include "core/formats/json/fields.h"
#include "core/formats/json/scan.h"
#include "core/formats/stored_elements.h"

namespace tensorloupe {
namespace {

constexpr const char* kMetadataKey = "__metadata__";

uint64_t header_length(std::string_view start) {
  uint64_t length = 0;
  std::memcpy(&length, start.data(), sizeof length);
  return length;
}

// A length that is too large still counts, if what follows is plainly a header, so that the refusal can say why.
bool recognizes(std::string_view start) {
  if (start.size() <= 8 || !trimmed(start.substr(8)).starts_with('{')) return false;
  return header_length(start) <= kLargestHeader || (start[7] == 0 && start.substr(8).starts_with("{\""));
}

std::optional<DType> dtype_named(const std::string& name) {
  const auto found = std::ranges::find(all_dtypes(), name, &DTypeInfo::safetensors_name);
  return name.empty() || found == all_dtypes().end() ? std::nullopt : std::optional(found->dtype);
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
  std::string type_name;
  Shape shape;
};

std::vector<int64_t> take_counts(Cursor& cursor, const std::string& key) {
  std::vector<int64_t> counts;
  counts.reserve(2);
  for (cursor.expect('['); !cursor.accept(']');) {
    if (!counts.empty()) cursor.expect(',');
    const std::string_view text = cursor.take_scalar();
    const int64_t count = parse_integer(text).value_or(-1);
    if (count < 0) fail("\"{}\" must hold whole numbers from 0 to 2^63, not {}", key, in_quotes(text));
    if (counts.size() == kMaxRank) fail("\"{}\" has more than {} numbers", key, kMaxRank);
    counts.push_back(count);
  }
  return counts;
}

Entry take_entry(Cursor& cursor, const std::string& name) {
  std::optional<std::string> type_name;
  std::optional<Shape> shape;
  std::optional<std::vector<int64_t>> range;
  const auto set_once = [](auto& field, auto value, const std::string& key) {
    if (std::exchange(field, std::move(value))) fail("the key {} appears twice", in_quotes(key));
  };
  cursor.expect('{');
  any_member(cursor, [&](const std::string& key) {
    if (key == "dtype") {
      set_once(type_name, unquoted(cursor.take_scalar()), key);
    } else if (key == "shape" || key == "data_offsets") {
      set_once(key == "shape" ? shape : range, take_counts(cursor, key), key);
    } else {
      skip_value(cursor);
    }
    return false;
  });
  if (!type_name || !shape || !range)
    fail("\"{}\" is missing", !type_name ? "dtype" : !shape ? "shape" : "data_offsets");
  if (range->size() != 2) fail("\"data_offsets\" must hold 2 numbers, not {}", range->size());
  if (range->front() > range->back() || range->back() > kLargestOffset)
    fail("its offsets run from {} to {}", range->front(), range->back());
  element_count(*shape);
  return {range->front(), range->back(), name, std::move(*type_name), std::move(*shape)};
}

void add_entry(const SharedFile& file, int64_t data_start, Entry& entry, TensorFile& result) {
  const std::optional<DType> dtype = dtype_named(entry.type_name);
  if (!dtype) return skip_tensor(result, *file, entry.name, "unknown dtype " + in_quotes(entry.type_name));
  const StoredElements stored{*dtype, std::move(entry.shape)};
  const int64_t count = element_count(stored.shape);
  const int64_t bytes = packed_bytes(*dtype, count);
  if (entry.end - entry.begin == bytes && count * info(*dtype).encoding.bits % 8 == 0) {
    LazyTensor tensor = elements_at(file, data_start + entry.begin, stored, entry.name);
    result.tensors.push_back({std::move(entry.name), std::move(tensor)});
    return;
  }
  const std::string reason =
      entry.end - entry.begin == bytes
          ? fmt("{} of {} do not fill whole bytes", counted(count, "element"), dtype_name(*dtype))
          : fmt("{} {} takes {}, but its offsets {} to {} span {}", dtype_name(*dtype), shape_text(stored.shape),
                counted(bytes, "byte"), entry.begin, entry.end, with_commas(entry.end - entry.begin));
  result.tensors.push_back({entry.name, damaged_tensor(stored, {tensor_context(*file, entry.name), reason})});
}

// Without a tree, which for a large model would take longer than all the rest.
std::vector<Entry> read_header(const SharedFile& file, int64_t length, TensorFile& result) {
  file->check_range(8, length);
  std::vector<Entry> entries;
  Cursor cursor(file, 8);
  const auto check_inside = [&] {
    if (cursor.offset() > 8 + length)
      fail("its JSON goes on past the {} that it is said to take", counted(length, "byte"));
  };
  cursor.expect('{');
  any_member(cursor, [&](const std::string& name) {
    if (name == kMetadataKey) {
      const int64_t start = cursor.offset();
      skip_value(cursor);
      check_inside();
      const Json metadata = parse_json(file->read_text(start, cursor.offset() - start));
      result.metadata = strings_field(Json::object({{kMetadataKey, metadata}}), kMetadataKey);
      return false;
    }
    check_tensor_count(std::ssize(entries) + 1);
    try {
      entries.push_back(take_entry(cursor, name));
    } catch (const Error& error) {
      fail("tensor {}: {}", in_quotes(name), error.what());
    }
    check_inside();
    return false;
  });
  check_inside();
  if (!trimmed(cursor.take(8 + length - cursor.offset())).empty())
    fail("its JSON ends before the {} that it is said to take", counted(length, "byte"));
  return entries;
}

TensorFile read(const SharedFile& file) {
  const auto length = static_cast<int64_t>(header_length(file->read_text(0, 8)));
  check_header_size(length);
  TensorFile result{"safetensors"};
  std::vector<Entry> entries = in_context("safetensors header", [&] { return read_header(file, length, result); });
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::tie(entry.begin, entry.end); });

  const int64_t data_start = 8 + length;
  int64_t position = 0;
  int64_t gaps = 0;
  result.tensors.reserve(entries.size());
  for (Entry& entry : entries) {
    if (entry.begin < position && entry.end > entry.begin) {
      fail("tensor {} begins at data offset {}, but the one before it ends at {}", in_quotes(entry.name), entry.begin,
           position);
    }
    gaps += std::max<int64_t>(entry.begin - position, 0);
    position = std::max(position, entry.end);
    add_entry(file, data_start, entry, result);
  }
  note_ignored_bytes(result, *file, gaps, "between the tensors");
  note_ignored_bytes(result, *file, file->size() - data_start - position, "after the last tensor");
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
  // Transformers and accelerate refuse a model whose metadata does not name a framework.
  const Format& source = format_of(job.file);
  const bool is_as_read = source.write == write_safetensors && job.file.chosen_keys.empty();
  if (!is_as_read && (source.is(Format::kHoldsModels) || !job.file.metadata.empty()))
    header[kMetadataKey].emplace("format", "pt");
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
    // Invalid UTF-8 is replaced, which could make two names the same.
    if (printable(named.name).find("\uFFFD") != std::string::npos && named.name.find("\uFFFD") == std::string::npos)
      fail("safetensors cannot hold the name {}, which is not UTF-8", in_quotes(named.name));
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
