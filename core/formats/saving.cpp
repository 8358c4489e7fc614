// Which writer saves a file, and when saving would lose something.
#include <algorithm>
#include <array>

#include "core/base/names.h"
#include "core/base/system.h"
#include "core/formats/format.h"
#include "core/formats/gguf/gguf.h"
#include "core/formats/patching.h"
#include "core/formats/quantized/decodings.h"
#include "core/formats/saved_types.h"
#include "core/formats/tcnn/trainer.h"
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
};

constexpr auto kWriters = std::to_array<WriterRow>({
    {".json", write_json, "", Dialects::both, value_type},
    {".safetensors", write_safetensors, "safetensors"},
    {".npy", write_npy, "npy"},
    {".npz", write_npz, "npz"},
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
    const int64_t bytes = packed_bytes(options.dtype.value_or(named.tensor.dtype), count);
    total += static_cast<double>(may_be_text ? std::min(bytes, 2 * count) : bytes);
  }
  return total;
}

constexpr std::string_view kOnlyPatched =
    "this format is only copied with new values, and needs the file unchanged on disk and its types and shapes as they "
    "were";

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

std::string harm_to_source(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options) {
  if (saves_as_patch(file, path, options)) return "";
  std::error_code not_there;
  if (std::filesystem::equivalent(path, file.partly_read, not_there))
    return "that would lose what was skipped, left out or changed in reading it";
  if (std::ranges::any_of(file.parts,
                          [&](const auto& part) { return std::filesystem::equivalent(path, part, not_there); }))
    return "it is one of several files that make up the model";
  if (!std::filesystem::equivalent(path, file.source, not_there)) return "";
  if (file.format == "pytorch" || file.format == "pickle" || file.format == "onnx")
    return "that would lose everything but its tensors";
  if (tcnn::is_from_tcnn(file))
    return saves_as_tcnn(file, path, options) ? loss_in_saving(file, path, options)
                                              : "that would lose its tiny-cuda-nn format";
  const auto cropped = std::ranges::find_if(
      file.tensors, [](const NamedTensor& named) { return named.reread && !named.reread->keeps_every_byte; });
  return cropped == file.tensors.end()
             ? ""
             : fmt("that would lose bytes that reinterpreting {} left out", in_quotes(cropped->name));
}

std::vector<std::string> save_tensor_file(const TensorFile& file, const std::filesystem::path& path,
                                          const SaveOptions& options, TensorCache& cache) {
  std::vector<std::string> notes;
  in_context(printable(path.string()), [&] {
    if (saves_as_patch(file, path, options)) {
      OutputFile out(path);
      write_patched(file, cache, out);
      out.commit();
      return;
    }
    if (needs_a_patch(file, path)) fail("{}; choose one of {}", kOnlyPatched, list_names(kWriters));
    const WriterRow& writer = row_named(kWriters, extension_of(path), "extension");
    if (writer.dialects == Dialects::none && (options.dialect == Dialect::tcnn || options.encoding))
      fail("a dialect or an encoding applies only to .json and .msgpack");
    for (const NamedTensor& named : file.tensors) {
      in_context("tensor " + in_quotes(named.name),
                 [&] { check_castable(named.tensor.dtype, options.dtype.value_or(named.tensor.dtype)); });
    }
    if (const std::string harm = harm_to_source(file, path, options); !harm.empty())
      fail("cannot save over this file: {}; choose another name", harm);
    TensorFile saved = file;
    std::erase_if(saved.tensors, [](const NamedTensor& named) { return named.decoding != nullptr; });
    check_undamaged(saved.tensors);
    SaveOptions settled = options;
    settle_types(saved, settled.dtype, writer.held_as, notes);
    check_disk_room(path.parent_path(), least_saved_bytes(saved, settled, writer));
    OutputFile out(path);
    writer.write({saved, settled, cache, out, notes});
    out.commit();
  });
  if (leaves_config_behind(file, path))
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
