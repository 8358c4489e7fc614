#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/base/system.h"
#include "core/store/lazy_tensor.h"

namespace tensorloupe {

class TensorCache;
struct JsonTree;

struct NamedTensor {
  std::string name;
  LazyTensor tensor;
};

struct TensorFile {
  std::string format;
  std::vector<NamedTensor> tensors;
  std::map<std::string, std::string> metadata;
  std::vector<std::string> notes;        // What was skipped or assumed while reading.
  FileStamp stamp{};                     // Of the source, when it was opened.
  std::filesystem::path partly_read;     // The source, if something in it was skipped: saving over it would lose that.
  std::shared_ptr<const JsonTree> tree;  // All of a JSON or MessagePack source, so that saving keeps its other keys.
};

enum class JsonEncoding : uint8_t { values, bytes };
enum class Dialect : uint8_t { ours, tcnn, same_as_source };

struct SaveOptions {
  std::optional<DType> dtype;
  std::optional<JsonEncoding> encoding;  // By default the source's when keeping its dialect, else values.
  Dialect dialect = Dialect::ours;
};

// A file or a folder of shards. Reads only what is needed to list the tensors, which come in natural order.
TensorFile open_tensor_file(const std::filesystem::path& path);

// In the format of the path's extension. An existing file is replaced only once the new one is whole.
// Returns notes on anything that did not survive.
std::vector<std::string> save_tensor_file(const TensorFile& file, const std::filesystem::path& path,
                                          const SaveOptions& options, TensorCache& cache);

// Whether saving to the path that `file` came from would keep its format.
bool can_save_in_place(const TensorFile& file, const std::filesystem::path& path);
std::vector<std::string> writable_extensions();

// Each pattern is an exact name, or else a glob, and must match something. No patterns choose everything.
std::vector<size_t> choose_tensors(const TensorFile& file, std::span<const std::string> patterns);

}  // namespace tensorloupe
