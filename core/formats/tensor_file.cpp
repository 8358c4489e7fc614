#include "core/formats/tensor_file.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/formats/format.h"
#include "core/formats/shards.h"
#include "core/formats/tcnn/trainer.h"

namespace tensorloupe {
namespace {

// Safetensors has no magic number and may begin with any byte, so it comes before those that look at one or two.
const std::array kReaders{&kNpyReader,         &kNpzReader,  &kTvmArrayReader, &kTvmParamsReader,
                          &kSafetensorsReader, &kJsonReader, &kMsgpackReader,  &kCompressedReader};

[[noreturn]] void fail_to_recognize(std::string_view start, const std::string& extension) {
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
  const std::string message = fmt("the format is not recognized (it begins with{}); {}", bytes, kKnown);
  // A name that promises a format means damage, not raw data.
  if (extension != ".raw" && std::ranges::count(writable_extensions(), extension) > 0) throw Error(message);
  throw UnknownFormat(message);
}

TensorFile read_by_content(const SharedFile& file) {
  const std::string start = first_bytes_of(*file);
  const std::string extension = extension_of(file->path());
  const bool is_named_raw = extension == ".bin" || extension == ".raw";
  for (const FormatReader* reader : kReaders) {
    try {
      if (reader->recognizes(start)) return reader->read(file);
    } catch (const Error&) {
      if (!reader->is_easily_fooled || !is_named_raw) throw;
    }
  }
  fail_to_recognize(start, extension);
}

void reinterpret_chosen(TensorFile& file, const OpenOptions& options) {
  for (const size_t index : choose_main_tensors(file, options.reinterpreted)) {
    NamedTensor& named = file.tensors[index];
    const Reinterpreted result =
        in_context("tensor " + in_quotes(named.name), [&] { return reinterpreted(named.tensor, options.reading); });
    named.reread = reread_as(named, result);
    named.tensor = result.tensor;
    if (result.bytes_left_out == 0) continue;
    file.notes.push_back(
        fmt("tensor {} now leaves out {}", in_quotes(named.name), counted(result.bytes_left_out, "byte")));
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

Reread reread_as(const NamedTensor& named, const Reinterpreted& result) {
  Reread reread = named.reread.value_or(Reread{named.tensor.dtype, named.tensor.layout});
  reread.in_same_memory = reread.in_same_memory && result.tensor.storage == named.tensor.storage;
  reread.keeps_every_byte = reread.keeps_every_byte && result.keeps_every_byte;
  return reread;
}

std::string first_bytes_of(const InputFile& file) { return file.read_text(0, std::min<int64_t>(file.size(), 4096)); }

TensorFile open_tensor_file(const std::filesystem::path& path, const OpenOptions& options) {
  return in_context<UnknownFormat>(printable(path.string()), [&] {
    const FileStamp stamp = stamp_of(path);
    TensorFile file = read_any(path, options);
    file.source = std::filesystem::absolute(path);
    file.stamp = stamp;
    file.opened_with = options;
    if (!file.trainer && options.asks_for_layers())
      fail("a config and dims apply only to tiny-cuda-nn trainers and instant-ngp snapshots");
    if (file.trainer && !options.stays_flat) tcnn::cut_into_layers(file, options);
    if (!file.keeps_order) std::ranges::sort(file.tensors, natural_less, &NamedTensor::name);
    check_names_differ(file);
    if (file.format != "raw" && options.reading != Reading()) reinterpret_chosen(file, options);
    return file;
  });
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
