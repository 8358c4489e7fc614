#include "core/formats/model_config.h"

#include "core/base/system.h"
#include "core/base/text.h"
#include "core/formats/limits.h"

namespace tensorloupe {

std::filesystem::path path_beside(const std::filesystem::path& source, const char* name) {
  std::error_code ignored;
  return (std::filesystem::is_directory(source, ignored) ? source : source.parent_path()) / name;
}

bool has_settings_beside(const std::filesystem::path& source, const char* name) {
  std::error_code ignored;
  return std::filesystem::exists(path_beside(source, name), ignored);
}

std::string text_setting(const Json& value) { return value.is_string() ? lower_case(value.get<std::string>()) : ""; }

std::optional<int64_t> size_setting(const Json& value) {
  const int64_t number = value.is_number_integer() ? value.get<int64_t>() : 0;
  return number > 0 && number <= INT32_MAX ? std::optional(number) : std::nullopt;
}

Json read_settings_beside(const std::filesystem::path& source, const char* name) {
  try {
    const InputFile file(path_beside(source, name));
    check_header_size(file.size());
    // Python writes Infinity and NaN, which are not JSON.
    std::string text = file.read_text(0, file.size());
    for (size_t at = 0; (at = text.find("Infinity", at)) != std::string::npos;) text.replace(at, 8, "1e308   ");
    for (size_t at = 0; (at = text.find("NaN", at)) != std::string::npos;) text.replace(at, 3, "0.0");
    return parse_json(text);
  } catch (const Error&) {
    return {};
  }
}

const Json& nested(const Json& root, std::initializer_list<const char*> keys) {
  static const Json missing;
  const Json* node = &root;
  for (const char* key : keys) node = node->contains(key) ? &(*node)[key] : &missing;
  return *node;
}

}  // namespace tensorloupe
