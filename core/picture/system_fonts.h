#pragma once

#include <filesystem>
#include <optional>

namespace tensorloupe {

struct SystemFont {
  std::filesystem::path path;
  int index = 0;  // Within a collection.
};

// For characters that the embedded fonts lack, such as Chinese. Empty if no installed font has it either.
std::optional<SystemFont> system_font_for(char32_t character);

}  // namespace tensorloupe
