#pragma once

#include <functional>
#include <string_view>

#include "core/formats/format.h"

// Numbers in nested brackets: plain JSON, and arrays as NumPy and PyTorch print them.
namespace tensorloupe {

// Whether the JSON is an object with such a member. `value` is empty for a list or an object.
bool has_member(const SharedFile& file,
                const std::function<bool(std::string_view key, std::string_view value)>& is_wanted);

// Each rectangular list of numbers is a tensor, and the other values are metadata. JSON that has none may be a table.
TensorFile read_nested_lists(const SharedFile& file);

}  // namespace tensorloupe
