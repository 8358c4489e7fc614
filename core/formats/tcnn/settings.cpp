#include "core/formats/tcnn/settings.h"

#include <cmath>

#include "core/base/text.h"

namespace tensorloupe::tcnn {

const Json& section(const Json& config, const char* key) {
  static const Json none = Json::object();
  if (!config.contains(key)) return none;
  if (!config[key].is_object()) fail("\"{}\" must be an object, not {}", key, config[key].type_name());
  return config[key];
}

double real_setting(const Json& config, const char* key, double otherwise) {
  if (!config.contains(key)) return otherwise;
  if (!config[key].is_number()) fail("\"{}\" must be a number, not {}", key, config[key].type_name());
  return config[key].get<double>();
}

int64_t count_setting(const Json& config, const char* key, int64_t otherwise, int64_t least, int64_t most) {
  const double value = real_setting(config, key, static_cast<double>(otherwise));
  if (value != std::floor(value) || value < static_cast<double>(least) || value > static_cast<double>(most))
    fail("\"{}\" must be a whole number from {} to {}, not {}", key, least, with_commas(most), value);
  return static_cast<int64_t>(value);
}

std::string word_setting(const Json& config, const char* key, const char* otherwise) {
  return lower_case(config.contains(key) ? string_field(config, key) : otherwise);
}

}  // namespace tensorloupe::tcnn
