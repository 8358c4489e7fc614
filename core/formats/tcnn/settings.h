#pragma once

#include <string>

#include "core/formats/json/fields.h"

// Checked access to a tiny-cuda-nn config, where every key has a default.
namespace tensorloupe::tcnn {

// An empty object if it is missing.
const Json& section(const Json& config, const char* key);
double real_setting(const Json& config, const char* key, double otherwise);
int64_t count_setting(const Json& config, const char* key, int64_t otherwise, int64_t least, int64_t most);
// In lower case.
std::string word_setting(const Json& config, const char* key, const char* otherwise);

}  // namespace tensorloupe::tcnn
