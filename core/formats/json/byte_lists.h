#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// Bytes as JSON numbers, which is how nlohmann/json writes a binary value.
namespace tensorloupe {

// Each with a comma before it. The result lies in `buffer`.
std::string_view byte_list_text(std::span<const std::byte> bytes, std::string& buffer);

// Moves numbers, each with a comma after it, from the front of `text` to `out`, while they are written plainly. Returns
// how many. Whatever else comes, valid or not, is for a full parser.
size_t take_plain_bytes(std::string_view& text, std::span<std::byte> out);

// Removes digits, commas and white space from the front of `text`, and returns how many commas there were. It may also
// remove other characters that are neither brackets nor quotes.
int64_t skip_plain_items(std::string_view& text);

}  // namespace tensorloupe
