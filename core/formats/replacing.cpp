// What saving over a file would lose.
#include <algorithm>

#include "core/base/names.h"
#include "core/formats/folder_saving.h"
#include "core/formats/format_table.h"
#include "core/formats/json/native.h"
#include "core/formats/model_config.h"
#include "core/formats/model_folder.h"
#include "core/formats/patching.h"
#include "core/formats/saved_types.h"
#include "core/formats/tcnn/trainer.h"
#include "core/formats/torch/archive.h"

namespace tensorloupe {
namespace {

namespace fs = std::filesystem;

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code not_there;
  return fs::equivalent(a, b, not_there);
}

std::string loss_of_precision(const TensorFile& file, const SaveOptions& options) {
  const auto narrowed = std::ranges::find_if(file.tensors, [&](const NamedTensor& named) {
    return !named.decoding && !holds_every_value(options.dtype_of(named), named.tensor.dtype);
  });
  if (narrowed == file.tensors.end()) return "";
  return fmt("that would lose precision, since {} is {} and would be {}", in_quotes(narrowed->name),
             dtype_name(narrowed->tensor.dtype), dtype_name(options.dtype_of(*narrowed)));
}

std::string loss_in_source(const TensorFile& file, const fs::path& path, const SaveOptions& options) {
  if (saves_as_patch(file, path, options)) return "";
  if (!file.left_out.empty()) return "that would lose " + file.left_out;
  if (!file.deleted.empty()) return "that would lose " + file.deleted;
  if (!file.partly_read.empty()) return "that would lose what was skipped, left out or changed in reading it";
  if (!format_of(file).plural.empty()) return "that would lose everything but its tensors";
  if (format_of(file).write == write_torch) {
    if (const std::string loss = torch::loss_in_rewriting(file); !loss.empty()) return "that would lose " + loss;
  }
  if (std::string loss = loss_of_precision(file, options); !loss.empty()) return loss;
  if (tcnn::is_from_tcnn(file))
    return saves_as_tcnn(file, path, options) ? loss_in_saving(file, path, options)
                                              : "that would lose its tiny-cuda-nn format";
  const auto cropped = std::ranges::find_if(
      file.tensors, [](const NamedTensor& named) { return named.reread && !named.reread->keeps_every_byte; });
  if (cropped != file.tensors.end())
    return fmt("that would lose bytes that reinterpreting {} left out", in_quotes(cropped->name));
  if (file.tree && options.dialect != Dialect::same_as_source && has_foreign_keys(*file.tree))
    return "that would lose the keys that another program added to it";
  if (!saves_as_folder(file, path, options) && !writes_own_format(file, path))
    return fmt("that would lose its format, {}, which its name does not say", file.format);
  return loss_in_saving(file, path, options);
}

}  // namespace

bool is_source_of(const TensorFile& file, const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return is_same_file(path, folder_of(file));
  if (!fs::is_directory(file.source, ignored)) return is_same_file(path, file.source);
  return file.parts.size() == 1 && is_same_file(path, file.parts.front());
}

std::string loss_in_replacing(const TensorFile& file, const fs::path& path, const SaveOptions& options) {
  const bool is_source = is_source_of(file, path);
  if (saves_as_folder(file, path, options)) {
    const bool is_own = is_source && (is_folder_model(file) || file.source.filename() == "model.safetensors");
    // PyTorch's files stay where they are.
    if (is_own) return format_of(file).write == write_safetensors ? loss_in_source(file, path, options) : "";
    const bool holds_another = is_source && !model_files_in(path).empty();
    return !is_folder_model(file) && (holds_another || has_settings_beside(path / "config.json", "config.json"))
               ? "it holds another model"
               : "";
  }
  const bool is_part = std::ranges::any_of(file.parts, [&](const fs::path& part) { return is_same_file(path, part); });
  if (is_source && (!is_part || file.parts.size() <= 1)) return loss_in_source(file, path, options);
  if (is_part) return "it is one of several files that make up the model";
  const std::string model = model_that_needs(path);
  return model.empty() ? "" : fmt("it is a shard of {}, which would no longer load", model);
}

}  // namespace tensorloupe
