// Which writer saves a file, and when saving would lose something.
#include <algorithm>
#include <array>

#include "core/base/names.h"
#include "core/base/system.h"
#include "core/formats/format.h"
#include "core/formats/gguf/gguf.h"
#include "core/formats/patching.h"
#include "core/formats/quantized/decodings.h"
#include "core/formats/saved_metadata.h"
#include "core/formats/saved_types.h"
#include "core/formats/tcnn/trainer.h"
#include "core/store/rebuilds.h"
#include "core/tensor/element.h"

namespace tensorloupe {
namespace {

enum class Dialects : uint8_t { none, both, tcnn_only };

struct WriterRow {
  std::string_view name;  // The extension.
  FormatWriter write;
  std::string_view format;  // As its reader calls it. Empty if that depends on the dialect.
  Dialects dialects = Dialects::none;
  HeldAs held_as = with_whole_byte_integers;
  bool is_numpy = false;
};

constexpr auto kWriters = std::to_array<WriterRow>({
    {".json", write_json, "", Dialects::both, value_type},
    {".safetensors", write_safetensors, "safetensors"},
    {".npy", write_npy, "npy", Dialects::none, with_whole_byte_integers, true},
    {".npz", write_npz, "npz", Dialects::none, with_whole_byte_integers, true},
    {".gguf", write_gguf, "gguf", Dialects::none, gguf::held_as},
    {".csv", write_csv, "csv", Dialects::none, value_type},
    {".tsv", write_tsv, "tsv", Dialects::none, value_type},
    {".msgpack", write_msgpack, "", Dialects::both, value_type},
    {".ingp", write_ingp, "instant-ngp", Dialects::tcnn_only},
    {".params", write_tvm_params, "tvm-params"},
    {".tvm", write_tvm_array, "tvm"},
    {".raw", write_raw, "raw", Dialects::none, value_type},
});

const WriterRow* writer_for(const std::filesystem::path& path) {
  const auto* writer = std::ranges::find(kWriters, extension_of(path), &WriterRow::name);
  return writer == kWriters.end() ? nullptr : writer;
}

// We write no such format, but could copy the source.
bool needs_a_patch(const TensorFile& file, const std::filesystem::path& path) {
  return writer_for(path) == nullptr && file.origin && extension_of(path) == origin_extension(file);
}

double least_saved_bytes(const TensorFile& file, const SaveOptions& options, const WriterRow& writer) {
  // As text, a value may take a digit and a comma. Compressed, it may take next to nothing.
  if (writer.name == ".ingp") return 0;
  const bool may_be_text = writer.dialects != Dialects::none || writer.name == ".csv" || writer.name == ".tsv";
  double total = 0;
  for (const NamedTensor& named : file.tensors) {
    const int64_t count = named.tensor.layout.count();
    const int64_t bytes = packed_bytes(options.dtype_of(named), count);
    total += static_cast<double>(may_be_text ? std::min(bytes, 2 * count) : bytes);
  }
  return total;
}

constexpr std::string_view kOnlyPatched =
    "this format is only copied with new values, and needs the file unchanged on disk and its types and shapes as they "
    "were";

// With the tensors, types and metadata that the writer is to write. `options` keeps what is left for it to do.
TensorFile as_saved(const TensorFile& file, const std::filesystem::path& path, SaveOptions& options,
                    const WriterRow& writer, std::vector<std::string>& notes) {
  TensorFile saved = file;
  std::erase_if(saved.tensors, [](const NamedTensor& named) { return named.decoding != nullptr; });
  check_undamaged(saved.tensors);
  if (options.dtype && writer.format == "gguf") spare_for_llama_cpp(saved, *options.dtype, notes);
  if (options.dtype && saved.gguf) {
    auto source = std::make_shared<gguf::Source>(*saved.gguf);
    gguf::set_file_type(*source, *options.dtype);
    saved.gguf = std::move(source);
  }
  const bool has_one_type = saves_as_tcnn(file, path, options);
  for (NamedTensor& named : saved.tensors) {
    named.keeps_type = named.keeps_type && options.dtype && !has_one_type;
    if (named.keeps_type && writer.is_numpy && with_numpy_types(named.tensor.dtype) != named.tensor.dtype)
      named.tensor = converted(named.tensor, with_numpy_types(named.tensor.dtype));
    in_context("tensor " + in_quotes(named.name), [&] { check_castable(named.tensor.dtype, options.dtype_of(named)); });
  }
  settle_types(saved, options.dtype, writer.held_as, notes);
  if (writer.dialects != Dialects::none || is_one_of(writer.format, {"safetensors", "gguf"}))
    settle_metadata(saved, path, options, notes);
  return saved;
}

}  // namespace

std::string extension_of(const std::filesystem::path& path) { return lower_case(path.extension().string()); }

const NamedTensor& only_tensor(const SaveJob& job, std::string_view extension, std::string_view alternative) {
  const std::vector<NamedTensor>& tensors = job.file.tensors;
  if (tensors.size() == 1) return tensors.front();
  const std::vector<size_t> main = choose_main_tensors(job.file, {});
  if (main.size() != 1)
    fail("a {} file holds one array, not {}; choose one, or save to {}", extension, tensors.size(), alternative);
  job.notes.push_back(fmt("saved {} alone, without the training state", in_quotes(tensors[main.front()].name)));
  return tensors[main.front()];
}

bool saves_as_tcnn(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options) {
  const WriterRow* writer = writer_for(path);
  if (writer == nullptr || writer->dialects == Dialects::none) return false;
  return writer->dialects == Dialects::tcnn_only || tcnn::is_chosen_dialect(file, options);
}

std::string loss_in_saving(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options) {
  if (needs_a_patch(file, path) && !saves_as_patch(file, path, options)) return std::string(kOnlyPatched);
  const bool as_tcnn = saves_as_tcnn(file, path, options);
  if (as_tcnn && tcnn::is_from_tcnn(file)) return tcnn::first_loss(file, options);
  const std::string extension = extension_of(path);
  constexpr std::array kForOneArray{".npy", ".tvm", ".raw", ".csv", ".tsv"};
  if (std::ranges::count(kForOneArray, extension) > 0 && file.tensors.size() > 1)
    return fmt("a {} file holds one array", extension);
  if ((extension == ".csv" || extension == ".tsv") && !file.tensors.empty() &&
      file.tensors.front().tensor.layout.rank() > 2)
    return "a table has two axes, so the shape would be lost";
  return as_tcnn || (extension == ".raw" && file.format != "raw") ? "names and shapes would be lost" : "";
}

std::vector<std::string> save_tensor_file(const TensorFile& file, const std::filesystem::path& path,
                                          const SaveOptions& options, TensorCache& cache) {
  std::vector<std::string> notes;
  std::error_code ignored;
  const bool replaces_another = std::filesystem::exists(path, ignored) && !is_source_of(file, path);
  in_context<WouldLose>(printable(path.string()), [&] {
    check_outside_hub_cache(path);
    const bool is_patch = saves_as_patch(file, path, options);
    if (!is_patch && needs_a_patch(file, path)) fail("{}; choose one of {}", kOnlyPatched, list_names(kWriters));
    const WriterRow* writer = is_patch ? nullptr : &row_named(kWriters, extension_of(path), "extension");
    if (const std::string loss = options.accepts_loss ? "" : loss_in_replacing(file, path, options); !loss.empty())
      throw WouldLose(fmt("cannot save over this file: {}; choose another name", loss));
    if (is_patch) {
      OutputFile out(path);
      write_patched(file, cache, out);
      return out.commit();
    }
    if (writer->dialects == Dialects::none && (options.dialect == Dialect::tcnn || options.encoding))
      fail("a dialect or an encoding applies only to .json and .msgpack");
    SaveOptions settled = options;
    const TensorFile saved = as_saved(file, path, settled, *writer, notes);
    check_disk_room(path.parent_path(), least_saved_bytes(saved, settled, *writer));
    OutputFile out(path);
    writer->write({saved, settled, cache, out, notes});
    out.commit();
  });
  if (replaces_another) notes.insert(notes.begin(), kReplacedNote);
  if (settings_left_behind(file, path))
    notes.emplace_back(
        "copy the model's config.json beside it: its quantized weights may decode differently without that");
  return notes;
}

bool writes_own_format(const TensorFile& file, const std::filesystem::path& path) {
  std::error_code ignored;
  const WriterRow* writer = writer_for(path);
  if (writer == nullptr || !std::filesystem::is_regular_file(path, ignored)) return false;
  return writer->format.empty() ? file.tree != nullptr : writer->format == file.format;
}

std::vector<std::string> writable_extensions() {
  std::vector<std::string> extensions;
  extensions.reserve(kWriters.size());
  for (const WriterRow& writer : kWriters) extensions.emplace_back(writer.name);
  return extensions;
}

}  // namespace tensorloupe
