#include "core/formats/saved_metadata.h"

#include <algorithm>

#include "core/base/names.h"
#include "core/formats/format_table.h"
#include "core/formats/gguf/gguf.h"
#include "core/formats/quantized/decodings.h"
#include "core/formats/quantized/markers.h"

namespace tensorloupe {
namespace {

bool is_marker(std::string_view key) { return is_one_of(key, {quantized::kSettingsKey, quantized::kLayersKey}); }

bool is_private(const TensorFile& file, std::string_view key) {
  if (file.chosen_keys.contains(std::string(key))) return false;
  if (format_of(file).is(Format::kPickled)) return true;
  if (file.left_out.empty()) return false;
  if (file.gguf) return !is_one_of(key, {"general.architecture", "general.alignment", "general.quantization_version"});
  return !is_marker(key) && !(format_of(file).is(Format::kHoldsModels) && key == "format");
}

}  // namespace

int64_t private_metadata_count(const TensorFile& file) {
  return std::ranges::count_if(file.metadata, [&](const auto& entry) { return is_private(file, entry.first); });
}

void settle_metadata(TensorFile& file, const std::filesystem::path& path, const SaveOptions& options,
                     std::vector<std::string>& notes) {
  const std::optional<std::string> settings = settings_left_behind(file, path);
  const bool has_packed = std::ranges::any_of(file.tensors, holds_codes);
  const bool is_unpacked =
      !has_packed && (!file.left_out.empty() || file.opened_with.decode == Decode::instead_of_parts);
  const int64_t hidden = options.keeps_metadata ? 0 : private_metadata_count(file);
  const auto stays_behind = [&](const auto& entry) {
    return (hidden > 0 && is_private(file, entry.first)) || (is_unpacked && is_marker(entry.first));
  };
  std::erase_if(file.metadata, stays_behind);
  if (hidden > 0 && file.gguf) {
    auto source = std::make_shared<gguf::Source>(*file.gguf);
    std::erase_if(source->entries, stays_behind);
    file.gguf = std::move(source);
  }
  if (hidden > 0)
    notes.push_back(fmt("left out {} of the source's metadata; --keep-metadata keeps them", counted(hidden, "value")));
  if (!settings) return;
  file.metadata[quantized::kSettingsKey] = *settings;
  if (extension_of(path) == ".safetensors") file.metadata.emplace("format", "pt");
}

}  // namespace tensorloupe
