#include "core/analysis/model_settings.h"

#include "core/formats/model_config.h"

namespace tensorloupe {

ModelSettings ModelSettings::of(const TensorFile& file) {
  const auto architecture = file.metadata.find("general.architecture");
  if (architecture == file.metadata.end()) return beside(file.source, "config.json");
  ModelSettings settings{"metadata", {{"model_type", architecture->second}}};
  const std::string prefix = architecture->second + ".";
  for (const auto& [key, value] : file.metadata) {
    if (key.starts_with(prefix)) settings.values.emplace(key.substr(prefix.size()), value);
  }
  return settings;
}

ModelSettings ModelSettings::beside(const std::filesystem::path& source, const char* name) {
  ModelSettings settings{name};
  const Json config = source.empty() ? Json() : read_settings_beside(source, name);
  for (const Json* level : {&config, &nested(config, {"text_config"})}) {
    if (!level->is_object()) continue;
    for (const auto& [key, value] : level->items()) {
      if (!value.empty()) settings.values[key] = value.is_string() ? value.get<std::string>() : dump_json(value);
    }
  }
  const Json& outer = nested(config, {"tie_word_embeddings"});
  const Json& inner = nested(config, {"text_config", "tie_word_embeddings"});
  if (!outer.is_null() && !inner.is_null() && outer != inner) settings.values.erase("tie_word_embeddings");
  return settings;
}

std::string ModelSettings::saying(const Size& size) const {
  return fmt("{} gives {} as {}", source, size.key, with_commas(size.value));
}

std::optional<ModelSettings::Size> ModelSettings::size(Words keys) const {
  for (const std::string_view key : keys) {
    const std::optional<int64_t> number = parse_integer(text(key));
    if (number > 0 && number <= INT32_MAX) return Size{key, *number};
  }
  return std::nullopt;
}

bool ModelSettings::has(Words keys) const {
  return std::ranges::any_of(keys, [&](std::string_view key) { return values.contains(key); });
}

std::string ModelSettings::text(std::string_view key) const {
  const auto found = values.find(key);
  return found == values.end() ? "" : found->second;
}

}  // namespace tensorloupe
