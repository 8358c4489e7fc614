#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

// Checked access to JSON that came from a file.
namespace tensorloupe {

using Json = nlohmann::json;

enum class Comments : uint8_t { refused, allowed };
// Also refuses repeated keys and deep nesting.
Json parse_json(std::string_view text, Comments comments = Comments::refused);
// Invalid UTF-8 becomes U+FFFD.
std::string dump_json(const Json& value);

const Json& field(const Json& object, const char* key);
const std::string& string_field(const Json& object, const char* key);
int64_t count_field(const Json& object, const char* key);
std::vector<int64_t> counts_field(const Json& object, const char* key);
// An optional object of strings. Other values are kept as their JSON text.
std::map<std::string, std::string> strings_field(const Json& object, const char* key);

}  // namespace tensorloupe
