#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/base/names.h"
#include "core/formats/tensor_file.h"

namespace tensorloupe {

// What a model says of its own sizes: in GGUF's keys, without their architecture, or else in config.json.
struct ModelSettings {
  static ModelSettings of(const TensorFile& file);
  // The keys of its text_config count over the others, except that tying is left unset if the two disagree.
  static ModelSettings beside(const std::filesystem::path& source, const char* name);

  struct Size {
    std::string_view key;
    int64_t value;
  };
  // The first of the keys that is a positive number.
  std::optional<Size> size(Words keys) const;
  std::string saying(const Size& size) const;  // "config.json gives n_layer as 12"
  bool has(Words keys) const;
  // Empty if it is not set. What is not text is written as JSON.
  std::string text(std::string_view key) const;

  std::string source;
  std::map<std::string, std::string, std::less<>> values;
};

}  // namespace tensorloupe
