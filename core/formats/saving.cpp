// Which writer saves a file, and when saving would lose something.
#include <algorithm>
#include <array>

#include "core/base/names.h"
#include "core/formats/format.h"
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
};

constexpr auto kWriters = std::to_array<WriterRow>({
    {".json", write_json, "", Dialects::both},
    {".safetensors", write_safetensors, "safetensors"},
    {".npy", write_npy, "npy"},
    {".npz", write_npz, "npz"},
    {".msgpack", write_msgpack, "", Dialects::both},
    {".ingp", write_ingp, "instant-ngp", Dialects::tcnn_only},
    {".params", write_tvm_params, "tvm-params"},
    {".tvm", write_tvm_array, "tvm"},
    {".raw", write_raw, "raw"},
});

const WriterRow* writer_for(const std::filesystem::path& path) {
  const auto* writer = std::ranges::find(kWriters, extension_of(path), &WriterRow::name);
  return writer == kWriters.end() ? nullptr : writer;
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
  const bool as_tcnn = saves_as_tcnn(file, path, options);
  if (as_tcnn && tcnn::is_from_tcnn(file)) return tcnn::first_loss(file, options);
  const std::string extension = extension_of(path);
  if ((extension == ".npy" || extension == ".tvm" || extension == ".raw") && file.tensors.size() > 1)
    return fmt("a {} file holds one array", extension);
  return as_tcnn || (extension == ".raw" && file.format != "raw") ? "names and shapes would be lost" : "";
}

std::string harm_to_source(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options) {
  std::error_code not_there;
  if (std::filesystem::equivalent(path, file.partly_read, not_there))
    return "that would lose what was skipped, left out or changed in reading it";
  if (!std::filesystem::equivalent(path, file.source, not_there)) return "";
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
    const WriterRow& writer = row_named(kWriters, extension_of(path), "extension");
    if (writer.dialects == Dialects::none && (options.dialect == Dialect::tcnn || options.encoding))
      fail("a dialect or an encoding applies only to .json and .msgpack");
    for (const NamedTensor& named : file.tensors) {
      in_context("tensor " + in_quotes(named.name),
                 [&] { check_castable(named.tensor.dtype, options.dtype.value_or(named.tensor.dtype)); });
    }
    if (const std::string harm = harm_to_source(file, path, options); !harm.empty())
      fail("cannot save over this file: {}; choose another name", harm);
    OutputFile out(path);
    writer.write({file, options, cache, out, notes});
    out.commit();
  });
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
