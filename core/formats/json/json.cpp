#include "core/base/text.h"
#include "core/formats/gzip.h"
#include "core/formats/json/flax.h"
#include "core/formats/json/native.h"
#include "core/formats/model_folder.h"
#include "core/formats/tcnn/trainer.h"
#include "core/formats/text/lists.h"
#include "core/formats/tvm/mlc_cache.h"

namespace tensorloupe {
namespace {

bool starts_json(std::string_view start) {
  if (start.starts_with("\uFEFF")) start.remove_prefix(3);
  return trimmed(start).starts_with('{') || trimmed(start).starts_with('[');
}

// A map whose first key is a string, or a binary value.
bool starts_msgpack(std::string_view start) {
  if (start.empty()) return false;
  const auto tag = static_cast<uint8_t>(start.front());
  if (tag >= 0xC4 && tag <= 0xC6) return true;
  const size_t key_at = tag > 0x80 && tag < 0x90 ? 1 : tag == 0xDE ? 3 : tag == 0xDF ? 5 : start.size();
  return key_at < start.size() && ((start[key_at] & 0xE0) == 0xA0 || start[key_at] == '\xD9');
}

TensorFile interpret(JsonTree parsed) {
  if (parsed.has_extensions) return read_flax(parsed);
  const auto tree = std::make_shared<const JsonTree>(std::move(parsed));
  if (!is_native(*tree) && !tcnn::is_tcnn(*tree)) {
    if (tree->root.contains("weight_map"))
      return read_indexed_shards(tree->file->path().parent_path(), strings_field(tree->root, "weight_map"));
    if (is_mlc_manifest(*tree)) return read_mlc_cache(*tree);
    if (starts_json(first_bytes_of(*tree->file))) return read_nested_lists(tree->file);
    fail(
        R"(no tensors here: expected "format": "tensorloupe", tiny-cuda-nn's "params_binary", instant-ngp's "snapshot", )"
        R"(a shard index's "weight_map" or an MLC cache's "records")");
  }
  TensorFile file = is_native(*tree) ? read_native(*tree) : tcnn::read_tcnn(*tree);
  file.tree = tree;
  return file;
}

// Plain lists of numbers would make a very large tree, so they have a reader of their own.
TensorFile read_json(const SharedFile& file) {
  const auto marks_dialect = [](std::string_view key, std::string_view value) {
    if (key == "format") return value == R"("tensorloupe")";
    return key == "params_binary" || key == "snapshot" || key == "weight_map" || key == "records" || key == "bytes";
  };
  return has_member(file, marks_dialect) ? interpret(read_json_tree(file)) : read_nested_lists(file);
}

void check_inflated_start(std::string_view start) {
  if (!starts_json(start) && !starts_msgpack(start))
    fail("the file is compressed, and holds neither JSON nor MessagePack; unpack it first");
}

TensorFile read_compressed(const SharedFile& file) {
  const SharedFile plain = inflated(*file, check_inflated_start);
  const std::string start = first_bytes_of(*plain);
  check_inflated_start(start);
  return starts_json(start) ? read_json(plain) : interpret(read_msgpack_tree(plain));
}

void write_dialect(const SaveJob& job, TreeWriter& writer) {
  if (tcnn::is_chosen_dialect(job.file, job.options)) {
    tcnn::write_tcnn(job, writer);
  } else {
    write_native(job, writer);
  }
}

}  // namespace

const FormatReader kJsonReader{starts_json, read_json, true};
const FormatReader kMsgpackReader{starts_msgpack,
                                  [](const SharedFile& file) { return interpret(read_msgpack_tree(file)); }, true};
const FormatReader kCompressedReader{starts_compressed, read_compressed, true};

void write_json(const SaveJob& job) { write_dialect(job, *TreeWriter::text(job.out)); }

void write_msgpack(const SaveJob& job) {
  write_dialect(job, *TreeWriter::msgpack([&](std::span<const std::byte> bytes) { job.out.write(bytes); }));
}

void write_ingp(const SaveJob& job) {
  if (!job.file.tree || !tcnn::is_snapshot(*job.file.tree) ||
      std::ranges::all_of(job.file.tensors, &NamedTensor::is_auxiliary))
    fail("only the parameters of an instant-ngp snapshot can be saved as .ingp, which needs its config and scene");
  GzipWriter gzip(job.out);
  tcnn::write_tcnn(job, *TreeWriter::msgpack([&](std::span<const std::byte> bytes) { gzip.write(bytes); }));
  gzip.finish();
}

}  // namespace tensorloupe
