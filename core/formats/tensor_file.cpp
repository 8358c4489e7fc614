#include "core/formats/tensor_file.h"

#include <algorithm>
#include <array>

#include "core/base/names.h"
#include "core/formats/format.h"
#include "core/formats/shards.h"
#include "core/tensor/element.h"

namespace tensorloupe {
namespace {

using namespace std::string_view_literals;

// Safetensors has no magic number and may begin with any byte, so it comes before the two that look at one byte.
const std::array kReaders{&kNpyReader, &kNpzReader, &kSafetensorsReader, &kJsonReader, &kMsgpackReader};

struct WriterRow {
  std::string_view name;  // The extension.
  FormatWriter write;
  bool has_dialects;
};

constexpr auto kWriters = std::to_array<WriterRow>({
    {".json", write_json, true},
    {".safetensors", write_safetensors, false},
    {".npy", write_npy, false},
    {".npz", write_npz, false},
    {".msgpack", write_msgpack, true},
});

std::string extension_of(const std::filesystem::path& path) { return lower_case(path.extension().string()); }

[[noreturn]] void fail_to_recognize(std::string_view start) {
  const std::string text = lower_case(trimmed(start));
  if (start.empty()) fail("the file is empty (0 bytes); the download or save may have failed");
  if (text.starts_with("version https://git-lfs")) fail("this is a Git LFS pointer, not the data; run `git lfs pull`");
  if (text.starts_with("<!doctype") || text.starts_with("<html"))
    fail("this is a web page, not tensors; the download probably failed");
  std::string kind = "the format is not recognized (it begins with";
  for (const char byte : start.substr(0, 8)) kind += fmt(" {:02x}", static_cast<uint8_t>(byte));
  kind += ")";
  if (start.starts_with("GGUF")) kind = "GGUF files are not supported";
  if (start.starts_with("\x80"sv)) kind = "pickles and PyTorch checkpoints are not supported";
  fail("{}; Tensorloupe reads safetensors, .npy, .npz, its own JSON and tiny-cuda-nn's", kind);
}

TensorFile read_any(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return read_shard_folder(path);
  const auto file = std::make_shared<const InputFile>(path);
  const std::string start = first_bytes_of(*file);
  for (const FormatReader* reader : kReaders) {
    if (reader->recognizes(start)) return reader->read(file);
  }
  fail_to_recognize(start);
}

}  // namespace

std::string first_bytes_of(const InputFile& file) { return file.read_text(0, std::min<int64_t>(file.size(), 4096)); }

TensorFile open_tensor_file(const std::filesystem::path& path) {
  return in_context(printable(path.string()), [&] {
    const FileStamp stamp = stamp_of(path);
    TensorFile file = read_any(path);
    file.stamp = stamp;
    std::ranges::sort(file.tensors, natural_less, &NamedTensor::name);
    const auto twin = std::ranges::adjacent_find(file.tensors, {}, &NamedTensor::name);
    if (twin != file.tensors.end()) fail("two tensors are named {}", in_quotes(twin->name));
    return file;
  });
}

std::vector<std::string> save_tensor_file(const TensorFile& file, const std::filesystem::path& path,
                                          const SaveOptions& options, TensorCache& cache) {
  std::vector<std::string> notes;
  in_context(printable(path.string()), [&] {
    const WriterRow& writer = row_named(kWriters, extension_of(path), "extension");
    if (!writer.has_dialects && (options.dialect == Dialect::tcnn || options.encoding)) {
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

bool can_save_in_place(const TensorFile& file, const std::filesystem::path& path) {
  std::error_code ignored;
  const std::string extension = extension_of(path);
  return file.partly_read.empty() && std::filesystem::is_regular_file(path, ignored) &&
         (extension == "." + file.format || (file.tree && (extension == ".json" || extension == ".msgpack")));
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

}  // namespace tensorloupe
