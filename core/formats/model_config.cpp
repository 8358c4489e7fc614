#include "core/formats/model_config.h"

#include "core/base/system.h"
#include "core/formats/limits.h"
#include "tensorloupe/error.h"

namespace tensorloupe {

Json read_settings_beside(const std::filesystem::path& source, const char* name) {
  std::error_code ignored;
  try {
    const InputFile file((std::filesystem::is_directory(source, ignored) ? source : source.parent_path()) / name);
    check_header_size(file.size());
    // Python writes Infinity, which is not JSON.
    std::string text = file.read_text(0, file.size());
    for (size_t at = 0; (at = text.find("Infinity", at)) != std::string::npos;) text.replace(at, 8, "1e308   ");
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
