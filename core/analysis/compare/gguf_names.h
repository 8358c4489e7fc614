#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tensorloupe {

// Without the prefixes that wrappers add, such as module. and _orig_mod.
std::string_view without_wrappers(std::string_view name);

// What llama.cpp calls a Hugging Face tensor.
struct GgufName {
  std::vector<std::string> names;  // The first that a file has is the one. Empty if there is no such name.
  std::optional<int64_t> expert;   // GGUF stacks a layer's experts into one tensor.
};
GgufName gguf_name_of(std::string_view name);

}  // namespace tensorloupe
