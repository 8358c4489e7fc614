#pragma once

#include <cstdint>
#include <format>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tensorloupe/error.h"

namespace tensorloupe {

std::string format_erased(std::string_view pattern, std::format_args arguments);

// std::format with its body out of line, which halves the build time of most files.
template <class... Arguments>
std::string fmt(std::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  return format_erased(pattern.get(), std::make_format_args(arguments...));
}

template <class... Arguments>
[[noreturn]] void fail(std::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  throw Error(fmt(pattern, arguments...));
}

// Runs `work`, putting `context` before the message of any Error. OutOfMemory and `Kept` keep their types.
template <class Kept = void, class Work>
decltype(auto) in_context(std::string_view context, Work&& work) {
  try {
    return work();
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(fmt("{}: {}", context, error.what()));
  } catch (const Error& error) {
    if constexpr (!std::is_void_v<Kept>) {
      if (const auto* known = dynamic_cast<const Kept*>(&error)) {
        Kept longer = *known;
        static_cast<Error&>(longer) = Error(fmt("{}: {}", context, error.what()));
        throw Kept(longer);
      }
    }
    fail("{}: {}", context, error.what());
  }
}

std::string with_commas(int64_t number);                    // 1,234,567
std::string short_count(int64_t number);                    // 1.23 M
std::string short_bytes(int64_t bytes);                     // 1.18 MiB
std::string short_real(double value, int digits = 4);       // 0.03125, 1.5e-7
std::string counted(int64_t count, std::string_view noun);  // 1 tensor, 2 tensors
std::string join(std::span<const int64_t> numbers, std::string_view separator);
std::string join(std::span<const std::string> words, std::string_view separator);
std::string lower_case(std::string_view text);  // Of its ASCII letters.
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
std::string_view trimmed(std::string_view text);

// The whole text must be the number.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

// Such as 512M or 1.5GB. With an i, as in GiB, a kilo is always 1,024.
enum class Kilo : uint8_t { thousand, power_of_two };
int64_t parse_bytes(std::string_view text, Kilo kilo);

// Removes one character from the front of non-empty `text`. Invalid UTF-8 gives U+FFFD.
char32_t pop_character(std::string_view& text);
void append_character(std::string& text, char32_t character);
size_t character_count(std::string_view text);
std::string from_utf16(std::u16string_view units);

// Spells out control characters, so that text from a file cannot steer a terminal or break a line.
std::string printable(std::string_view text);
// Printable, in quotes and cut to a readable length, for messages.
std::string in_quotes(std::string_view text);

// As it must be written in HTML or SVG, to stay text.
std::string markup_text(std::string_view text);

// Runs of digits compare as numbers: "h.2" comes before "h.10".
bool natural_less(std::string_view a, std::string_view b);
// Every word of `filter`, between spaces or stars, occurs in `text`. Words in lower case ignore case.
bool matches_filter(std::string_view text, std::string_view filter);

}  // namespace tensorloupe
