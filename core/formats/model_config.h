#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>

#include "core/formats/json/fields.h"

// The settings that lie beside a model's weights.
namespace tensorloupe {

// `source` is a weight file or a model's folder. Null if the file is missing or is not JSON: the weights must open all
// the same.
Json read_settings_beside(const std::filesystem::path& source, const char* name);
std::filesystem::path path_beside(const std::filesystem::path& source, const char* name);
bool has_settings_beside(const std::filesystem::path& source, const char* name);
// In lower case. Empty unless it is text.
std::string text_setting(const Json& value);
// Empty unless it is a positive 32-bit number.
std::optional<int64_t> size_setting(const Json& value);
// Null if any key is missing.
const Json& nested(const Json& root, std::initializer_list<const char*> keys);

}  // namespace tensorloupe
