#include "core/formats/tvm/mlc_cache.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/findings.h"
#include "core/formats/foreign.h"
#include "core/formats/shards.h"
#include "core/formats/stored_elements.h"

namespace tensorloupe {
namespace {

// Each bf16 becomes the upper half of an f32.
ByteSource widening(ByteSource source) {
  return [source = std::move(source)]() -> ByteReader {
    return [reader = source()](std::span<std::byte> out) {
      const std::span<std::byte> narrow = out.first(out.size() / 2);
      reader(narrow);
      for (size_t at = narrow.size(); at > 0; at -= 2) {
        const std::array wide{std::byte{0}, std::byte{0}, narrow[at - 2], narrow[at - 1]};
        std::ranges::copy(wide, &out[2 * at - 4]);
      }
    };
  };
}

void read_record(const SharedFile& shard, const Json& record, const std::string& name, TensorFile& result) {
  const std::string& type_name = string_field(record, "dtype");
  const std::string& format = string_field(record, "format");
  if (format != "raw" && format != "f32-to-bf16") fail("format {} is not supported", in_quotes(format));
  const auto type = std::ranges::find(all_dtypes(), type_name, &DTypeInfo::long_name);
  if (type == all_dtypes().end() || type->encoding.bits < 8) {
    skip_tensor(result, *shard, name, fmt("type {} is not supported", in_quotes(type_name)));
    return;
  }
  // The format is stamped on every record, but applies to float32 alone.
  const bool narrowed = format == "f32-to-bf16" && type->dtype == DType::f32;
  const StoredElements stored{type->dtype, counts_field(record, "shape")};
  const int64_t bytes = packed_bytes(narrowed ? DType::bf16 : stored.dtype, element_count(stored.shape));
  if (count_field(record, "nbytes") != bytes) {
    fail("{} {} takes {}, but \"nbytes\" is {}", type_name, shape_text(stored.shape), counted(bytes, "byte"),
         with_commas(count_field(record, "nbytes")));
  }
  const int64_t offset = count_field(record, "byteOffset");
  if (bytes > shard->size() - offset) {
    result.tensors.push_back({name, damaged_tensor(stored, cut_short(*shard, name, bytes, shard->size() - offset))});
    return;
  }
  const ByteSource source = file_range(shard, offset);
  result.tensors.push_back({name, narrowed ? lazy_elements(stored, widening(source), tensor_context(*shard, name), {})
                                           : lazy_elements(stored, source, tensor_context(*shard, name), offset)});
}

const Json& records_of(const Json& object) {
  const Json& records = field(object, "records");
  if (!records.is_array()) fail("\"records\" must be a list, not {}", records.type_name());
  return records;
}

}  // namespace

bool is_mlc_manifest(const JsonTree& tree) {
  if (!tree.root.contains("records") || !tree.root["records"].is_array()) return false;
  return tree.root["records"].empty() || tree.root["records"].front().contains("dataPath");
}

TensorFile read_mlc_cache(const JsonTree& tree) {
  TensorFile result{.format = "mlc", .metadata = strings_field(tree.root, "metadata")};
  for (const Json& entry : records_of(tree.root)) {
    const std::string& shard_name = string_field(entry, "dataPath");
    check_inside_folder(shard_name);
    in_context(printable(shard_name), [&] {
      if (string_field(entry, "format") != "raw-shard")
        fail("format {} is not supported", in_quotes(string_field(entry, "format")));
      const auto shard = std::make_shared<const InputFile>(tree.file->path().parent_path() / shard_name);
      refuse_placeholder(first_bytes_of(*shard));
      result.parts.push_back(shard->path());
      if (shard->size() > count_field(entry, "nbytes")) {
        fail("it has {}, but the manifest says {}", counted(shard->size(), "byte"),
             with_commas(count_field(entry, "nbytes")));
      }
      for (const Json& record : records_of(entry)) {
        const std::string& name = string_field(record, "name");
        in_context("tensor " + in_quotes(name), [&] { read_record(shard, record, name, result); });
        result.tensors.back().part = result.parts.size() - 1;
      }
    });
  }
  result.partly_read = tree.file->path();
  return result;
}

}  // namespace tensorloupe
