// Which writer saves a file, and when saving would lose something.
#include <algorithm>
#include <array>

#include "core/base/names.h"
#include "core/base/system.h"
#include "core/formats/folder_saving.h"
#include "core/formats/format_table.h"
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

constexpr uint16_t kAnyDialect = Format::kOurDialect | Format::kTcnnDialect;

bool has_chosen_values(const TensorFile& file) {
  return std::ranges::any_of(file.chosen_keys, [&](const std::string& key) { return file.metadata.contains(key); });
}

// We write no such format, but could copy the source.
bool needs_a_patch(const TensorFile& file, const std::filesystem::path& path) {
  return format_to_write(path) == nullptr && file.origin && extension_of(path) == origin_extension(file);
}

double least_saved_bytes(const TensorFile& file, const SaveOptions& options, const Format& writer) {
  // As text, a value may take a digit and a comma. Compressed, it may take next to nothing.
  if (writer.reader == &kCompressedReader) return 0;
  const bool may_be_text = writer.is(Format::kMayBeText);
  double total = 0;
  for (const NamedTensor& named : file.tensors) {
    const int64_t count = named.tensor.layout.count();
    const int64_t bytes = packed_bytes(options.dtype_of(named), count);
    total += static_cast<double>(may_be_text ? std::min(bytes, 2 * count) : bytes);
  }
  return total;
}

constexpr std::string_view kOnlyPatched =
    "this format is only copied with new values, and needs the file unchanged on disk and its names, types and shapes "
    "as they "
    "were";

// With the tensors, types and metadata that the writer is to write. `options` keeps what is left for it to do.
TensorFile as_saved(const TensorFile& file, const std::filesystem::path& path, SaveOptions& options,
                    const Format& writer, std::vector<std::string>& notes) {
  TensorFile saved = file;
  std::erase_if(saved.tensors, [](const NamedTensor& named) { return named.decoding != nullptr; });
  check_undamaged(saved.tensors);
  if (options.dtype && writer.write == write_gguf) spare_for_llama_cpp(saved, *options.dtype, notes);
  if (options.dtype && saved.gguf) {
    auto source = std::make_shared<gguf::Source>(*saved.gguf);
    gguf::set_file_type(*source, *options.dtype);
    saved.gguf = std::move(source);
  }
  const bool has_one_type = saves_as_tcnn(file, path, options);
  for (NamedTensor& named : saved.tensors) {
    named.keeps_type = named.keeps_type && options.dtype && !has_one_type;
    if (named.keeps_type && writer.is(Format::kNumpyTypes) &&
        with_numpy_types(named.tensor.dtype) != named.tensor.dtype)
      named.tensor = converted(named.tensor, with_numpy_types(named.tensor.dtype));
    in_context("tensor " + in_quotes(named.name), [&] { check_castable(named.tensor.dtype, options.dtype_of(named)); });
  }
  settle_types(saved, options.dtype, writer.held_as, notes);
  if (writer.is(Format::kHoldsMetadata)) {
    settle_metadata(saved, path, options, notes);
  } else if (has_chosen_values(file)) {
    fail("a {} file has no place for metadata", first_extension(writer));
  }
  return saved;
}

void save_folder(const TensorFile& file, const std::filesystem::path& folder, const SaveOptions& options,
                 TensorCache& cache, std::vector<std::string>& notes) {
  if (is_tensor_extension(extension_of(folder))) fail("shards go into a folder; give its name, with no extension");
  if (options.dialect == Dialect::tcnn || options.encoding)
    fail("a dialect or an encoding applies only to .json and .msgpack");
  SaveOptions settled = options;
  const Format& writer = *format_to_write("shard.safetensors");
  // Its config goes with it, so the metadata is settled as for a file beside the source.
  const TensorFile saved =
      as_saved(file, (is_folder_model(file) ? folder_of(file) : folder) / "shard.safetensors", settled, writer, notes);
  std::error_code ignored;
  check_disk_room(std::filesystem::exists(folder, ignored) ? folder : folder.parent_path(),
                  least_saved_bytes(saved, settled, writer));
  write_model_folder(
      saved, folder, settled,
      [&](const TensorFile& shard, OutputFile& out) { writer.write({shard, settled, cache, out, notes}); }, notes);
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
  const Format* writer = format_to_write(path);
  if (writer == nullptr || !writer->is(Format::kTcnnDialect)) return false;
  return !writer->is(Format::kOurDialect) || tcnn::is_chosen_dialect(file, options);
}

bool saves_as_folder(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options) {
  std::error_code ignored;
  return options.shard_bytes || (is_folder_model(file) && !is_tensor_extension(extension_of(path)) &&
                                 !std::filesystem::is_regular_file(path, ignored));
}

std::string loss_in_saving(const TensorFile& file, const std::filesystem::path& path, const SaveOptions& options) {
  if (needs_a_patch(file, path) && !saves_as_patch(file, path, options)) return std::string(kOnlyPatched);
  const bool as_tcnn = saves_as_tcnn(file, path, options);
  if (as_tcnn && tcnn::is_from_tcnn(file)) return tcnn::first_loss(file, options);
  const Format* writer = format_to_write(path);
  if (writer == nullptr) return "";
  if (writer->is(Format::kHoldsOneArray) && file.tensors.size() > 1)
    return fmt("a {} file holds one array", extension_of(path));
  if (writer->is(Format::kTable) && !file.tensors.empty() && file.tensors.front().tensor.layout.rank() > 2)
    return "a table has two axes, so the shape would be lost";
  if (!writer->is(Format::kHoldsMetadata) && has_chosen_values(file)) return "the metadata would be lost";
  return as_tcnn || (writer->is(Format::kBareBytes) && !format_of(file).is(Format::kBareBytes))
             ? "names and shapes would be lost"
             : "";
}

std::vector<std::string> save_tensor_file(const TensorFile& file, const std::filesystem::path& path,
                                          const SaveOptions& options, TensorCache& cache) {
  std::vector<std::string> notes;
  std::error_code ignored;
  const bool is_folder = saves_as_folder(file, path, options);
  const auto exists = [&](const std::filesystem::path& each) { return std::filesystem::exists(each, ignored); };
  const bool replaces_another =
      !is_source_of(file, path) &&
      (is_folder ? exists(path / "model.safetensors") || exists(path / "model.safetensors.index.json") : exists(path));
  in_context<WouldLose>(printable(path.string()), [&] {
    check_outside_hub_cache(path);
    const bool is_patch = saves_as_patch(file, path, options);
    const Format* writer = format_to_write(path);
    if (!is_patch && !is_folder && writer == nullptr) {
      fail("{}; choose {} {}",
           needs_a_patch(file, path) ? std::string(kOnlyPatched) : "unknown extension " + in_quotes(extension_of(path)),
           needs_a_patch(file, path) ? "one of" : "from", join(writable_extensions(), ", "));
    }
    if (const std::string loss = options.accepts_loss ? "" : loss_in_replacing(file, path, options); !loss.empty())
      throw WouldLose(fmt("cannot save over this {}: {}; choose another name", is_folder ? "model" : "file", loss));
    if (is_folder) return save_folder(file, path, options, cache, notes);
    if (is_patch) {
      OutputFile out(path);
      write_patched(file, cache, out);
      return out.commit();
    }
    if (extension_of(path) == ".bin" && file.format != writer->name)
      fail("the name .bin does not say which format; choose .pt, or .raw for bare bytes");
    if (!writer->is(kAnyDialect) && (options.dialect == Dialect::tcnn || options.encoding))
      fail("a dialect or an encoding applies only to .json and .msgpack");
    if (file.format == "flax" && writer->write == write_msgpack)
      notes.emplace_back("it is in Tensorloupe's MessagePack, which Flax does not read");
    SaveOptions settled = options;
    const TensorFile saved = as_saved(file, path, settled, *writer, notes);
    check_disk_room(path.parent_path(), least_saved_bytes(saved, settled, *writer));
    OutputFile out(path);
    writer->write({saved, settled, cache, out, notes});
    out.commit();
  });
  if (replaces_another) notes.insert(notes.begin(), is_folder ? "replaced the model that was there" : kReplacedNote);
  if (!(is_folder && is_folder_model(file)) && settings_left_behind(file, path))
    notes.emplace_back(
        "copy the model's config.json beside it: its quantized weights may decode differently without that");
  return notes;
}

bool writes_own_format(const TensorFile& file, const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    return is_folder_model(file) && format_of(file).write == write_safetensors;
  const Format* writer = format_to_write(path);
  if (writer == nullptr || !std::filesystem::is_regular_file(path, ignored)) return false;
  return writer->is(Format::kOurDialect) ? file.tree != nullptr : writer->name == file.format;
}

}  // namespace tensorloupe
