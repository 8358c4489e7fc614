#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/base/system.h"
#include "core/store/lazy_tensor.h"
#include "core/store/reinterpret.h"

namespace tensorloupe {

class TensorCache;
struct Chunking;
struct JsonTree;
struct Origin;
namespace gguf {
struct Source;
}
namespace tcnn {
struct Trainer;
}
namespace torch {
class Pickle;
}

// What a tensor was before it was reinterpreted.
struct Reread {
  DType dtype;
  Layout layout;
  bool in_same_memory = true;  // So the type and layout above still describe it, edits and all.
  bool keeps_every_byte = true;
};

// How a weight comes from the scales and packed codes that a file stores for it.
struct Decoding {
  std::string name;                // The weight's, before it was quantized.
  std::string scheme;              // Such as "GPTQ, 4 bits, groups of 128".
  std::vector<std::string> parts;  // The stored tensors. The first has the codes.
  // Fails if the parts do not fit together.
  std::function<LazyTensor(std::span<const LazyTensor> parts)> decode;
  std::optional<size_t> factor_part;  // Multiplying this part multiplies the weight, and nothing else.
  // If set, the codes were tuned on data rather than rounded: so many bits, with a scale for each `group`.
  int tuned_bits = 0;
  int64_t group = 0;
  bool is_update = false;   // An adapter's. Its parts are weights in their own right.
  bool is_rotated = false;  // So no value has a code of its own.
  // The code and the scale of one value, as text. May be null.
  std::function<std::string(std::span<const LazyTensor> parts, const Index&)> terms_at;
};

// A packed weight whose scheme we lack, or that the evidence does not settle.
struct Undecoded {
  std::string name;  // Of the codes.
  std::string scheme;
  std::string reason;
  std::vector<std::string> parts;
};

// A note of a reader's that stands in the way of an all-clear.
struct Caveat {
  enum class Kind : uint8_t { left_out, unknown_type, broken_index, loose_index, overlap, unsaved };

  Kind kind;
  std::string text;
};

// An archive's CRC-32 of bytes that are read without it, since a part of them may be all that is wanted.
struct StoredChecksum {
  ByteSource source;
  Reach place;  // In the file.
  uint32_t crc;
  size_t part = 0;
};

inline constexpr const char* kDecodedSuffix = " (decoded)";

struct NamedTensor {
  // Without the "(decoded)" that sets a weight apart from its codes.
  const std::string& weight_name() const { return decoding ? decoding->name : name; }

  std::string name;
  LazyTensor tensor;
  bool is_auxiliary = false;  // Training state beside the parameters, which only a choice by name edits.
  std::optional<Reread> reread;
  std::string label;                           // What its name does not say, such as whose optimizer state it is.
  std::shared_ptr<const Decoding> decoding;    // If set, it only shows its parts, and is neither edited nor saved.
  size_t part = 0;                             // Which of the file's `parts` holds it.
  bool is_packed = false;                      // Codes, scales or the like: its numbers are not a weight's.
  bool keeps_type = false;                     // Whatever type a save asks for.
  std::shared_ptr<const LazyTensor> codes;     // Of a decoded weight that took their place, element for element.
  std::shared_ptr<const Decoding> decoded_by;  // Also if it took the place of its parts.
  uint32_t stored_place = 0;                   // Among the tensors, before they were sorted by name.
  uint32_t id = 0;                           // From its document, if it has one. It outlasts a change of name or place.
  std::shared_ptr<const Chunking> chunking;  // If several ranks saved it.
};

inline bool is_update(const NamedTensor& named) { return named.decoding && named.decoding->is_update; }
// The first part of a packed weight, decoded or not.
inline bool holds_codes(const NamedTensor& named) { return named.is_packed && !named.label.empty(); }

Reread reread_as(const NamedTensor& named, const Reinterpreted& result);

// Each is worked out from the text unless given.
struct TableDialect {
  bool operator==(const TableDialect&) const = default;

  std::optional<char> separator;  // A space stands for any run of white space.
  std::optional<char> decimal_mark;
  std::optional<int64_t> header_rows;
};

// What becomes of scaled and packed weights.
enum class Decode : uint8_t { no, beside_parts, instead_of_parts };

struct OpenOptions {
  bool asks_for_layers() const { return !config.empty() || input_dims || output_dims; }

  // For tiny-cuda-nn and instant-ngp.
  std::filesystem::path config;
  std::optional<int64_t> input_dims;
  std::optional<int64_t> output_dims;
  bool guesses_dims = false;  // Also for a config that is only found beside the file.
  bool stays_flat = false;

  bool raw = false;  // Whatever the file looks like.
  Reading reading;   // Of a file in no known format, or else of the tensors that are `chosen`.
  std::vector<std::string> chosen;

  TableDialect table;
  std::optional<Decode> decode;   // Unless given, the window has the weights beside their parts, and others only those.
  bool asks_for_updates = false;  // A LoRA's, in place of its factors.
};

struct TensorFile {
  std::string format;
  std::vector<NamedTensor> tensors;
  std::map<std::string, std::string> metadata;
  std::vector<std::string> notes;  // What was skipped or assumed while reading.
  std::vector<Caveat> caveats;     // Each is among the notes too.
  int64_t skipped_tensors = 0;
  std::string incomplete;  // Why there may be more tensors than are listed.
  bool misses_a_shard = false;
  // The items of the lists that `metadata` only begins.
  std::map<std::string, std::shared_ptr<const std::vector<std::string>>> long_lists;
  std::vector<std::shared_ptr<const Decoding>> decodings;
  std::vector<Undecoded> not_decoded;
  std::vector<StoredChecksum> checksums;
  std::string left_out;                      // What of the source was not chosen, if this is only a part of it.
  std::string deleted;                       // What of it was taken out on purpose.
  std::set<std::string> chosen_keys;         // Of the metadata: those that the user has set.
  std::vector<std::filesystem::path> parts;  // The files that it was joined from.
  std::filesystem::path source;
  FileStamp stamp{};                     // Of the source, when it was opened.
  std::filesystem::path partly_read;     // The source, if something in it was skipped: saving over it would lose that.
  std::shared_ptr<const JsonTree> tree;  // All of a JSON or MessagePack source, so that saving keeps its other keys.
  std::shared_ptr<const tcnn::Trainer> trainer;
  std::shared_ptr<const gguf::Source> gguf;
  std::shared_ptr<const Origin> origin;  // See patching.h.
  std::shared_ptr<const torch::Pickle>
      pickle;  // Of a PyTorch source, so that saving keeps its nesting and other values.
  OpenOptions opened_with;
  bool keeps_order = false;     // The tensors' order means something, so they are not sorted by name.
  bool is_cut_by_view = false;  // So the tensors' indices are not those of the source.
  bool is_untyped = false;      // Bytes, of which nobody has said what they hold.
};

// Saving would go ahead with SaveOptions::accepts_loss.
class WouldLose : public Error {
 public:
  using Error::Error;
};

// The file may still be raw data.
class UnknownFormat : public Error {
 public:
  using Error::Error;
};

enum class JsonEncoding : uint8_t { values, bytes };
enum class Dialect : uint8_t { ours, tcnn, same_as_source };

struct SaveOptions {
  DType dtype_of(const NamedTensor& named) const {
    return named.keeps_type ? named.tensor.dtype : dtype.value_or(named.tensor.dtype);
  }

  std::optional<DType> dtype;
  std::optional<JsonEncoding> encoding;  // By default the source's when keeping its dialect, else values.
  Dialect dialect = Dialect::ours;
  bool accepts_loss = false;    // The user has been told what loss_in_replacing says.
  bool keeps_metadata = false;  // Also in a part, and from a pickle.
  std::optional<int64_t> shard_bytes;
};

// A file, a model's folder, or the id of a model in the Hugging Face cache. Reads only what is needed to list the
// tensors, which come in natural order.
TensorFile open_tensor_file(const std::filesystem::path& path, const OpenOptions& options = {});

// A table or a printed array, as one tensor named `name`.
TensorFile read_pasted_text(std::string_view text, const std::string& name);
// For work that needs every tensor: fails if some are not even listed.
void check_complete(const TensorFile& file);
// For work that needs their values.
void check_undamaged(std::span<const NamedTensor> tensors);

inline constexpr const char* kReplacedNote = "replaced the file that was there";
// In the format of the path's extension, or as a model's folder. An existing file is replaced only once the new one is
// whole. Returns notes on anything that did not survive.
std::vector<std::string> save_tensor_file(const TensorFile& file, const std::filesystem::path& path,
                                          const SaveOptions& options, TensorCache& cache);

// If shards are asked for, or the model came from a folder and the path has no format's extension.
bool saves_as_folder(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options);
bool saves_as_tcnn(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options);
// What of the tensors the saved file would lack. Empty if nothing.
std::string loss_in_saving(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options);
// Also if it is the one file of the folder that was opened.
bool is_source_of(const TensorFile& file, const std::filesystem::path& path);
// What would be lost if `path` is the file that the tensors came from, or a shard of a model. Otherwise empty.
std::string loss_in_replacing(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options);
// Whether saving to the path that `file` came from would keep its format.
bool writes_own_format(const TensorFile& file, const std::filesystem::path& path);
std::string extension_of(const std::filesystem::path& path);  // In lower case.
std::vector<std::string> writable_extensions();
// Whether files with such a name usually hold tensors.
bool is_tensor_extension(std::string_view extension);

// Fails if there is none.
size_t index_of(const TensorFile& file, std::string_view name);
// Each pattern is an exact name, or else a glob, and must match something. No patterns choose everything.
std::vector<size_t> choose_tensors(const TensorFile& file, std::span<const std::string> patterns);
// Likewise, but no patterns leave out the auxiliary tensors.
std::vector<size_t> choose_main_tensors(const TensorFile& file, std::span<const std::string> patterns);

// One of edits.h, for one tensor.
struct TensorEdit {
  size_t tensor;
  std::function<LazyTensor(const LazyTensor&)> apply;
};

// The latest version of each storage that the edits touch, by the version that `tensors` have.
using StorageVersions = std::map<LazyStorage::Pointer, LazyStorage::Pointer>;
StorageVersions run_edits(std::span<const NamedTensor> tensors, std::span<const TensorEdit> edits);
void take_versions(TensorFile& file, const StorageVersions& versions);

}  // namespace tensorloupe
