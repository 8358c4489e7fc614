#include "core/formats/tensor_file.h"

#include <algorithm>
#include <array>

#include "core/base/names.h"
#include "core/formats/format.h"
#include "core/formats/shards.h"
#include "core/formats/tcnn/trainer.h"
#include "core/tensor/element.h"

namespace tensorloupe {
namespace {

// Safetensors has no magic number and may begin with any byte, so it comes before those that look at one or two.
const std::array kReaders{&kNpyReader,         &kNpzReader,  &kTvmArrayReader, &kTvmParamsReader,
                          &kSafetensorsReader, &kJsonReader, &kMsgpackReader,  &kCompressedReader};

struct WriterRow {
  std::string_view name;  // The extension.
  FormatWriter write;
  std::string_view format;  // As its reader calls it. Empty if that depends on the dialect.
};

constexpr auto kWriters = std::to_array<WriterRow>({
    {".json", write_json, ""},
    {".safetensors", write_safetensors, "safetensors"},
    {".npy", write_npy, "npy"},
    {".npz", write_npz, "npz"},
    {".msgpack", write_msgpack, ""},
    {".ingp", write_ingp, "instant-ngp"},
    {".params", write_tvm_params, "tvm-params"},
    {".tvm", write_tvm_array, "tvm"},
    {".raw", write_raw, "raw"},
});

std::string extension_of(const std::filesystem::path& path) { return lower_case(path.extension().string()); }

[[noreturn]] void fail_to_recognize(std::string_view start) {
  const std::string text = lower_case(trimmed(start));
  if (start.empty()) fail("the file is empty (0 bytes); the download or save may have failed");
  if (text.starts_with("version https://git-lfs")) fail("this is a Git LFS pointer, not the data; run `git lfs pull`");
  if (text.starts_with("<!doctype") || text.starts_with("<html"))
    fail("this is a web page, not tensors; the download probably failed");
  constexpr std::string_view kKnown =
      "Tensorloupe reads safetensors, NumPy, tiny-cuda-nn, instant-ngp, TVM and its own JSON";
  if (start.starts_with("GGUF")) fail("GGUF files are not supported; {}", kKnown);
  if (start.size() > 2 && start[0] == '\x80' && start[1] >= 2 && start[1] <= 5)
    fail("pickles and PyTorch checkpoints are not supported; {}", kKnown);
  std::string bytes;
  for (const char byte : start.substr(0, 8)) bytes += fmt(" {:02x}", static_cast<uint8_t>(byte));
  throw UnknownFormat(fmt("the format is not recognized (it begins with{}); {}", bytes, kKnown));
}

TensorFile read_by_content(const SharedFile& file) {
  const std::string start = first_bytes_of(*file);
  const bool is_named_raw = extension_of(file->path()) == ".bin" || extension_of(file->path()) == ".raw";
  for (const FormatReader* reader : kReaders) {
    try {
      if (reader->recognizes(start)) return reader->read(file);
    } catch (const Error&) {
      if (!reader->is_easily_fooled || !is_named_raw) throw;
    }
  }
  fail_to_recognize(start);
}

void reinterpret_chosen(TensorFile& file, const std::filesystem::path& path, const OpenOptions& options) {
  for (const size_t index : choose_main_tensors(file, options.reinterpreted)) {
    NamedTensor& named = file.tensors[index];
    const Reinterpreted result =
        in_context("tensor " + in_quotes(named.name), [&] { return reinterpreted(named.tensor, options.reading); });
    // A bare buffer is saved with all the bytes of its storage.
    const bool keeps_bytes = file.is_untyped && result.tensor.storage == named.tensor.storage;
    named.tensor = result.tensor;
    if (result.bytes_left_out == 0) continue;
    file.notes.push_back(
        fmt("tensor {} now leaves out {}", in_quotes(named.name), counted(result.bytes_left_out, "byte")));
    if (!keeps_bytes) file.partly_read = path;
  }
  file.is_untyped = false;
}

TensorFile read_any(const std::filesystem::path& path, const OpenOptions& options) {
  std::error_code ignored;
  if (!options.raw && std::filesystem::is_directory(path, ignored)) return read_shard_folder(path);
  const auto file = std::make_shared<const InputFile>(path);
  try {
    if (!options.raw) return read_by_content(file);
  } catch (const UnknownFormat&) {
    if (options.reading == Reading()) throw;
  }
  return read_raw(file, options.reading);
}

void check_names_differ(const TensorFile& file) {
  std::vector<std::string_view> names;
  names.reserve(file.tensors.size());
  for (const NamedTensor& named : file.tensors) names.emplace_back(named.name);
  std::ranges::sort(names);
  if (const auto twin = std::ranges::adjacent_find(names); twin != names.end())
    fail("two tensors are named {}", in_quotes(*twin));
}

}  // namespace

std::string first_bytes_of(const InputFile& file) { return file.read_text(0, std::min<int64_t>(file.size(), 4096)); }

const NamedTensor& only_tensor(const SaveJob& job, std::string_view extension, std::string_view alternative) {
  const std::vector<NamedTensor>& tensors = job.file.tensors;
  if (tensors.size() == 1) return tensors.front();
  const std::vector<size_t> main = choose_main_tensors(job.file, {});
  if (main.size() != 1)
    fail("a {} file holds one array, not {}; choose one, or save to {}", extension, tensors.size(), alternative);
  job.notes.push_back(fmt("saved {} alone, without the training state", in_quotes(tensors[main.front()].name)));
  return tensors[main.front()];
}

TensorFile open_tensor_file(const std::filesystem::path& path, const OpenOptions& options) {
  return in_context<UnknownFormat>(printable(path.string()), [&] {
    const FileStamp stamp = stamp_of(path);
    TensorFile file = read_any(path, options);
    file.stamp = stamp;
    file.opened_with = options;
    if (!file.trainer && options.asks_for_layers())
      fail("a config and dims apply only to tiny-cuda-nn trainers and instant-ngp snapshots");
    if (file.trainer && !options.stays_flat) tcnn::cut_into_layers(file, options);
    if (!file.keeps_order) std::ranges::sort(file.tensors, natural_less, &NamedTensor::name);
    check_names_differ(file);
    if (file.format != "raw" && options.reading != Reading()) reinterpret_chosen(file, path, options);
    return file;
  });
}

std::vector<std::string> save_tensor_file(const TensorFile& file, const std::filesystem::path& path,
                                          const SaveOptions& options, TensorCache& cache) {
  std::vector<std::string> notes;
  in_context(printable(path.string()), [&] {
    const WriterRow& writer = row_named(kWriters, extension_of(path), "extension");
    if (!writer.format.empty() && writer.write != write_ingp &&
        (options.dialect == Dialect::tcnn || options.encoding)) {
      fail("a dialect or an encoding applies only to .json and .msgpack");
    }
    for (const NamedTensor& named : file.tensors) {
      in_context("tensor " + in_quotes(named.name),
                 [&] { check_castable(named.tensor.dtype, options.dtype.value_or(named.tensor.dtype)); });
    }
    std::error_code not_there;
    if (std::filesystem::equivalent(path, file.partly_read, not_there))
      fail("saving over this file would lose the parts that were skipped; choose another name");
    OutputFile out(path);
    writer.write({file, options, cache, out, notes});
    out.commit();
  });
  return notes;
}

bool keeps_everything(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options) {
  const std::string extension = extension_of(path);
  if (extension == ".raw") return file.format == "raw" && file.tensors.size() == 1;
  const bool from_tcnn = file.tree && tcnn::is_tcnn(*file.tree);
  const bool as_tcnn = options.dialect == Dialect::tcnn || (options.dialect == Dialect::same_as_source && from_tcnn);
  if (extension != ".ingp" && !(as_tcnn && (extension == ".json" || extension == ".msgpack"))) return true;
  return from_tcnn && tcnn::keeps_everything(file);
}

bool can_save_in_place(const TensorFile& file, const std::filesystem::path& path) {
  std::error_code ignored;
  const auto* writer = std::ranges::find(kWriters, extension_of(path), &WriterRow::name);
  if (writer == kWriters.end() || !file.partly_read.empty() || !std::filesystem::is_regular_file(path, ignored))
    return false;
  if (!keeps_everything(file, path, {.dialect = Dialect::same_as_source})) return false;
  return writer->format.empty() ? file.tree != nullptr : writer->format == file.format;
}

std::vector<std::string> writable_extensions() {
  std::vector<std::string> extensions;
  extensions.reserve(kWriters.size());
  for (const WriterRow& writer : kWriters) extensions.emplace_back(writer.name);
  return extensions;
}

std::vector<size_t> choose_tensors(const TensorFile& file, std::span<const std::string> patterns) {
  std::vector<bool> chosen(file.tensors.size(), patterns.empty());
  for (const std::string& pattern : patterns) {
    const bool exact = std::ranges::find(file.tensors, pattern, &NamedTensor::name) != file.tensors.end();
    bool found = false;
    for (size_t i = 0; i < chosen.size(); ++i) {
      const std::string& name = file.tensors[i].name;
      if (exact ? name == pattern : matches_glob(name, pattern)) chosen[i] = found = true;
    }
    if (found) continue;
    const auto similar = std::ranges::find_if(
        file.tensors, [&](const NamedTensor& named) { return matches_filter(named.name, pattern); });
    fail("no tensor matches {} among {}{}", in_quotes(pattern), file.tensors.size(),
         similar == file.tensors.end() ? "" : fmt("; did you mean {}?", in_quotes(similar->name)));
  }
  std::vector<size_t> indices;
  for (size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i]) indices.push_back(i);
  }
  return indices;
}

std::vector<size_t> choose_main_tensors(const TensorFile& file, std::span<const std::string> patterns) {
  std::vector<size_t> indices = choose_tensors(file, patterns);
  if (patterns.empty()) std::erase_if(indices, [&](size_t index) { return file.tensors[index].is_auxiliary; });
  return indices;
}

StorageVersions run_edits(std::span<const NamedTensor> tensors, std::span<const TensorEdit> edits) {
  StorageVersions versions;
  for (const TensorEdit& edit : edits) {
    const LazyTensor& tensor = tensors[edit.tensor].tensor;
    LazyStorage::Pointer& latest = versions.try_emplace(tensor.storage, tensor.storage).first->second;
    latest = edit.apply({latest, tensor.dtype, tensor.layout}).storage;
  }
  return versions;
}

}  // namespace tensorloupe
