#include <array>

#include "core/base/names.h"
#include "core/formats/json/native.h"
#include "core/formats/json/stored_fields.h"
#include "core/formats/json/values.h"

namespace tensorloupe {
namespace {

constexpr const char* kFormatName = "tensorloupe";
constexpr int kVersion = 1;

LazyTensor read_values(const JsonTree& tree, const Json& node, const StoredElements& stored, std::string context) {
  const Payload* list = tree.payload_at(node);
  if (list == nullptr || list->form != Payload::Form::value_list)
    fail("MessagePack files hold \"data\", not \"values\"");
  const int64_t count = element_count(stored.shape);
  const int64_t numbers = is_complex(stored.dtype) ? 2 * count : count;
  const auto has_no_numbers = [&] {
    return tree.file->read_text(list->offset, list->end - list->offset).find_first_not_of("[], \t\r\n") ==
           std::string::npos;
  };
  if (count == 0 ? !has_no_numbers() : list->count != numbers) {
    fail("{} {} needs {}, but \"values\" holds {}", info(stored.dtype).name, shape_text(stored.shape),
         counted(numbers, "number"), with_commas(list->count));
  }
  const ByteSource source = value_list(tree.file, list->offset, stored.dtype, stored.shape);
  const LazyTensor rows{LazyStorage::read(count * element_size(stored.dtype), source, std::move(context)), stored.dtype,
                        Layout::dense(stored.shape)};
  return stored.order == Order::row_major ? rows : lazy_dense_copy(rows, stored.order);
}

LazyTensor read_entry(const JsonTree& tree, const Json& entry, std::string context) {
  const StoredElements stored = stored_fields(entry);
  if (entry.contains("values") == entry.contains("data")) fail("exactly one of \"values\" and \"data\" is needed");
  if (entry.contains("values")) return read_values(tree, entry["values"], stored, std::move(context));
  const Blob blob = tree.blob_at(entry["data"]);
  check_data_size(stored, blob.bytes);
  return lazy_elements(stored, blob.source, std::move(context), blob.file_offset);
}

void write_entry(const SaveJob& job, TreeWriter& writer, const NamedTensor& named, const JsonTree* source,
                 const Json* old) {
  const DType dtype = job.dtype_of(named);
  const Layout& layout = named.tensor.layout;
  const Order order = layout.nearest_order();
  const bool had_bytes = !writer.is_text() || (old != nullptr && old->contains("data"));
  const bool as_values = job.options.encoding ? job.options.encoding == JsonEncoding::values : !had_bytes;
  const auto write_values = [&] {
    constexpr int kIndent = 16;  // Under the first bracket.
    ElementStream stream(job, named, Order::row_major);
    write_value_list(job.out, stream, dtype, layout.shape, kIndent);
  };
  const auto write_bytes = [&] {
    ElementStream stream(job, named, order);
    writer.blob(packed_bytes(dtype, layout.count()), [&] { return stream.next_packed(); });
  };
  writer.merged_object(
      {writer.member("name", named.name), writer.member("dtype", info(dtype).name),
       writer.member("shape", layout.shape), writer.member("layout", layout_word(order)),
       as_values ? TreeWriter::Member{"values", write_values} : TreeWriter::Member{"data", write_bytes}},
      old, source, std::array<std::string_view, 2>{"values", "data"});
}

}  // namespace

bool is_native(const JsonTree& tree) { return tree.root.contains("format") && tree.root["format"] == kFormatName; }

bool has_foreign_keys(const JsonTree& tree) {
  const auto has_others = [](const Json& object, Words ours) {
    return std::ranges::any_of(object.get_ref<const Json::object_t&>(),
                               [&](const auto& member) { return !is_one_of(member.first, ours); });
  };
  return has_others(tree.root, {"format", "version", "metadata", "tensors"}) ||
         std::ranges::any_of(tree.root["tensors"], [&](const Json& entry) {
           return has_others(entry, {"name", "dtype", "shape", "layout", "values", "data"});
         });
}

TensorFile read_native(const JsonTree& tree) {
  const int64_t version = count_field(tree.root, "version");
  if (version != kVersion) fail("the file has format version {}; this Tensorloupe reads version {}", version, kVersion);
  TensorFile result{.format = kFormatName, .metadata = strings_field(tree.root, "metadata")};
  const Json& entries = field(tree.root, "tensors");
  if (!entries.is_array()) fail("\"tensors\" must be a list, not {}", entries.type_name());
  for (const Json& entry : entries) {
    const std::string name =
        in_context(fmt("tensor number {}", result.tensors.size() + 1), [&] { return string_field(entry, "name"); });
    result.tensors.push_back({name, in_context("tensor " + in_quotes(name), [&] {
                                return read_entry(tree, entry, tensor_context(*tree.file, name));
                              })});
  }
  return result;
}

void write_native(const SaveJob& job, TreeWriter& writer) {
  if (!writer.is_text() && job.options.encoding == JsonEncoding::values)
    fail("MessagePack files hold bytes, not values");
  const bool keep = job.options.dialect == Dialect::same_as_source && job.file.tree && is_native(*job.file.tree);
  const JsonTree* source = keep ? job.file.tree.get() : nullptr;
  std::map<std::string, const Json*> old_entries;
  if (keep) {
    for (const Json& entry : source->root["tensors"]) old_entries[string_field(entry, "name")] = &entry;
  }

  std::vector members{writer.member("format", kFormatName), writer.member("version", kVersion)};
  if (!job.file.metadata.empty() && !keep) members.push_back(writer.member("metadata", job.file.metadata));
  members.push_back({"tensors", [&] {
                       writer.begin_array(job.file.tensors.size());
                       for_each_with_progress(job.file.tensors, [&](const NamedTensor& named) {
                         write_entry(job, writer, named, source, old_entries[named.name]);
                       });
                       writer.end();
                     }});
  writer.merged_object(members, keep ? &source->root : nullptr, source);
}

}  // namespace tensorloupe
