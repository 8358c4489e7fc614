#include "core/formats/tensor_file.h"

#include <tbb/parallel_sort.h>

#include <algorithm>
#include <array>

#include "core/base/remote_files.h"
#include "core/base/text.h"
#include "core/formats/adapter.h"
#include "core/formats/distributed/distributed.h"
#include "core/formats/findings.h"
#include "core/formats/foreign.h"
#include "core/formats/format_table.h"
#include "core/formats/hub_cache.h"
#include "core/formats/model_folder.h"
#include "core/formats/patching.h"
#include "core/formats/quantized/decodings.h"
#include "core/formats/tcnn/trainer.h"
#include "core/formats/text/records.h"
#include "core/formats/text/table.h"

namespace tensorloupe {
namespace {

std::vector<const FormatReader*> readers_in_order() {
  std::vector<const FormatReader*> readers;
  for (const Format::Sign sign : {Format::Sign::magic_number, Format::Sign::likely, Format::Sign::weak}) {
    for (const Format& format : all_formats()) {
      if (format.reader != nullptr && format.sign == sign) readers.push_back(format.reader);
    }
  }
  return readers;
}

// With a name that says nothing, a file that fools a reader may well be raw data.
bool may_be_raw(const std::string& extension) {
  return extension == ".bin" || extension == ".raw" || !is_tensor_extension(extension);
}

[[noreturn]] void fail_to_recognize(std::string_view start, const std::string& extension, std::string_view as_text) {
  std::string bytes;
  for (const char byte : start.substr(0, 8)) bytes += fmt(" {:02x}", static_cast<uint8_t>(byte));
  const std::string message =
      !as_text.empty() ? fmt("the format is not recognized: it is text that begins {}, and as a table, {}",
                             in_quotes(start.substr(0, 40)), as_text)
      : start.find_first_not_of('\0') == std::string_view::npos
          ? fmt("the format is not recognized: its first {} are all zero, as in a download that has not reached them",
                counted(std::ssize(start), "byte"))
          : fmt("the format is not recognized (it begins with{}); Tensorloupe reads safetensors, PyTorch, GGUF, ONNX, "
                "HDF5, Flax, NumPy, tables, JSON, tiny-cuda-nn, instant-ngp and TVM",
                bytes);
  if (may_be_raw(extension)) throw UnknownFormat(message);
  throw Error(message);
}

void reinterpret_chosen(TensorFile& file, const OpenOptions& options) {
  for (const size_t index : choose_main_tensors(file, options.chosen)) {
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
  if (!options.raw && std::filesystem::is_directory(path, ignored)) return read_model_folder(path);
  if (!options.raw && (extension_of(path) == ".distcp" || path.filename() == kCheckpointListing))
    return read_model_folder(std::filesystem::absolute(path).parent_path());
  const auto file = std::make_shared<const InputFile>(path);
  try {
    if (!options.raw) return with_other_ranks(read_by_content(file, options.table), path);
  } catch (const UnknownFormat&) {
    if (options.reading == Reading()) throw;
  }
  return read_raw(file, options.reading);
}

// Sorts pointers, since a model may have a great many tensors.
void put_in_order(TensorFile& file) {
  std::vector<NamedTensor*> order;
  order.reserve(file.tensors.size());
  for (NamedTensor& named : file.tensors) {
    named.stored_place = static_cast<uint32_t>(order.size());
    order.push_back(&named);
  }
  tbb::parallel_sort(order, [](const NamedTensor* a, const NamedTensor* b) { return natural_less(a->name, b->name); });
  if (const auto twin = std::ranges::adjacent_find(order, {}, &NamedTensor::name); twin != order.end())
    fail("two tensors are named {}", in_quotes((*twin)->name));
  if (file.keeps_order) return;
  std::vector<NamedTensor> sorted;
  sorted.reserve(order.size());
  for (NamedTensor* named : order) sorted.push_back(std::move(*named));
  file.tensors = std::move(sorted);
}

}  // namespace

Reread reread_as(const NamedTensor& named, const Reinterpreted& result) {
  Reread reread = named.reread.value_or(Reread{named.tensor.dtype, named.tensor.layout});
  reread.in_same_memory = reread.in_same_memory && result.tensor.storage == named.tensor.storage;
  reread.keeps_every_byte = reread.keeps_every_byte && result.keeps_every_byte;
  return reread;
}

std::string first_bytes_of(const InputFile& file) { return file.read_text(0, std::min<int64_t>(file.size(), 4096)); }

TensorFile read_by_content(const SharedFile& file, const TableDialect& dialect) {
  const std::string start = first_bytes_of(*file);
  const std::string extension = extension_of(file->path());
  const bool is_named_table = extension == ".csv" || extension == ".tsv";
  refuse_foreign_file(file->path(), start);
  if (is_utf16(start) && is_text(start)) {
    const std::string text = text_of(*file);
    if (kJsonReader.recognizes(text.substr(0, start.size())) ||
        kPrintoutReader.recognizes(text.substr(0, start.size())))
      return read_by_content(file_of_text(text, file->path()), dialect);
  }
  if (dialect != TableDialect() ||
      (is_named_table && is_text(start) && !starts_list(start) && !kPrintoutReader.recognizes(start)))
    return read_table(file, dialect);
  for (const FormatReader* reader : readers_in_order()) {
    try {
      if (reader->recognizes(start)) return reader->read(file);
    } catch (const Error&) {
      const bool is_named_raw = extension == ".bin" || extension == ".raw";
      if (!is_named_raw || !reader->is_easily_fooled) throw;
    }
  }
  if (extension == ".onnx" && !is_text(start))
    return in_context("as an ONNX model", [&] { return kOnnxReader.read(file); });
  if (extension == ".pb" && !is_text(start)) return read_onnx_tensor(file);
  if (!is_text(start)) fail_to_recognize(start, extension, "");
  if (extension == ".txt") return read_table(file, dialect);
  try {
    return read_table(file, dialect);
  } catch (const Error& error) {
    fail_to_recognize(start, extension, error.what());
  }
}

TensorFile read_pasted_text(std::string_view text, const std::string& name) {
  if (trimmed(text).empty()) fail("there is no text");
  TensorFile file = read_by_content(file_of_text(text, name + ".txt"));
  file.partly_read.clear();
  return file;
}

void check_complete(const TensorFile& file) {
  if (!file.incomplete.empty()) fail("{}: {}", printable(file.source.filename().string()), file.incomplete);
}

void check_undamaged(std::span<const NamedTensor> tensors) {
  for (const NamedTensor& named : tensors) named.tensor.storage->check_whole();
}

TensorFile open_tensor_file(const std::filesystem::path& given, const OpenOptions& options) {
  return in_context<UnknownFormat>(printable(address_or_path(given)), [&] {
    const std::filesystem::path path = locate_model(given);
    const FileStamp stamp = stamp_of(path);
    TensorFile file = read_any(path, options);
    file.source = std::filesystem::absolute(path);
    file.stamp = stamp;
    file.opened_with = options;
    if (!file.trainer && options.asks_for_layers())
      fail("a config and dims apply only to tiny-cuda-nn trainers and instant-ngp snapshots");
    if (file.trainer && !options.stays_flat) tcnn::cut_into_layers(file, options);
    check_tensor_count(std::ssize(file.tensors));

    note_damage(file);
    apply_decodings(file, options.decode.value_or(Decode::no), options.chosen);
    if (options.decode == Decode::beside_parts || options.asks_for_updates)
      list_updates(file, options.decode.value_or(Decode::instead_of_parts));
    put_in_order(file);
    remember_origin(file);
    if (!format_of(file).is(Format::kBareBytes) && options.reading != Reading()) reinterpret_chosen(file, options);
    return file;
  });
}

size_t index_of(const TensorFile& file, std::string_view name) {
  const auto found = std::ranges::find(file.tensors, name, &NamedTensor::name);
  if (found == file.tensors.end()) fail("there is no tensor {}", in_quotes(name));
  return found - file.tensors.begin();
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

void take_versions(TensorFile& file, const StorageVersions& versions) {
  for (NamedTensor& named : file.tensors) {
    if (const auto edited = versions.find(named.tensor.storage); edited != versions.end())
      named.tensor.storage = edited->second;
  }
}

}  // namespace tensorloupe
