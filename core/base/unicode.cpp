// The functions of text.h that decode characters. They are apart, since the Python package's library links no other.
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <locale>

#include "core/base/text.h"

namespace tensorloupe {
namespace {

constexpr char32_t kReplacement = 0xFFFD;

// Also those that break a line or reorder what follows.
bool is_control(char32_t c) {
  return c < 0x20 || (c >= 0x7F && c < 0xA0) || (c >= 0x2028 && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

std::string folded_case(std::string_view text) {
  if (is_plain_ascii(text)) return lower_case(text);
  std::string folded;
  while (!text.empty()) append_character(folded, utf8proc_tolower(static_cast<int32_t>(pop_character(text))));
  return folded;
}

}  // namespace

char32_t pop_character(std::string_view& text) {
  int32_t character = 0;
  const int64_t length = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &character);
  text.remove_prefix(std::max<int64_t>(length, 1));
  return length > 0 ? character : kReplacement;
}

void append_character(std::string& text, char32_t character) {
  std::array<uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<int32_t>(character), bytes.data()));
}

size_t character_count(std::string_view text) {
  size_t count = 0;
  for (; !text.empty(); ++count) pop_character(text);
  return count;
}

std::string from_utf16(std::u16string_view units) {
  std::string text(3 * units.size(), '\0');
  auto* start = reinterpret_cast<char8_t*>(text.data());
  std::mbstate_t state{};
  const char16_t* read = nullptr;
  char8_t* written = nullptr;
  std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic())
      .out(state, units.begin(), units.end(), read, start, start + text.size(), written);
  if (read != units.end()) fail("the text is not valid UTF-16, at character {}", with_commas(read - units.begin()));
  text.resize(written - start);
  return text;
}

std::string printable(std::string_view text) {
  if (is_plain_ascii(text)) return std::string(text);
  std::string safe;
  while (!text.empty()) {
    if (const char32_t c = pop_character(text); is_control(c)) {
      safe += c < 0x100 ? fmt("\\x{:02x}", static_cast<unsigned>(c)) : fmt("\\u{:04x}", static_cast<unsigned>(c));
    } else {
      append_character(safe, c);
    }
  }
  return safe;
}

bool matches_filter(std::string_view text, std::string_view filter) {
  const std::string folded = folded_case(text);
  while (!(filter = trimmed(filter)).empty()) {
    const std::string_view word = filter.substr(0, filter.find_first_of(" *"));
    filter.remove_prefix(std::min(word.size() + 1, filter.size()));
    if ((word == folded_case(word) ? folded : text).find(word) == std::string_view::npos) return false;
  }
  return true;
}

std::string markup_text(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const char32_t character = pop_character(text);
    if (character == '&' || character == '<' || character == '>') {
      result += fmt("&#{};", static_cast<int>(character));
    } else {
      // XML has no way to write these.
      const bool is_barred = character < 0x20 || character == 0xFFFE || character == 0xFFFF;
      append_character(result, is_barred ? char32_t{0xFFFD} : character);
    }
  }
  return result;
}

}  // namespace tensorloupe
