#include "core/base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

namespace tensorloupe {
namespace {

std::string_view pop_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, std::ranges::find_if_not(text, is_digit) - text.begin());
  text.remove_prefix(digits.size());
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

template <class Number>
std::optional<Number> parse_whole(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

std::string with_unit(int64_t number, double base, std::span<const char* const> units) {
  auto value = static_cast<double>(number);
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= base;
  return fmt("{:.3g}{}", value, units[unit]);
}

}  // namespace

std::string format_erased(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  const size_t sign = number < 0 ? 1 : 0;
  for (size_t end = text.size(); end > sign + 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string short_count(int64_t number) { return with_unit(number, 1000, std::array{"", " K", " M", " B", " T"}); }

std::string short_bytes(int64_t bytes) {
  return with_unit(bytes, 1024, std::array{" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"});
}

std::string short_real(double value, int digits) {
  std::string text = fmt("{:.{}g}", value, digits);
  if (const size_t e = text.find('e'); e != std::string::npos) {
    text = text.substr(0, e + 1) + std::to_string(std::stoi(text.substr(e + 1)));
  }
  return text;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string join(std::span<const int64_t> numbers, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < numbers.size(); ++i) text.append(i > 0 ? separator : "").append(std::to_string(numbers[i]));
  return text;
}

std::string join(std::span<const std::string> words, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) text.append(i > 0 ? separator : "").append(words[i]);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
  return lower;
}

std::string_view trimmed(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

int64_t parse_bytes(std::string_view text, Kilo kilo) {
  const std::string lower = lower_case(trimmed(text));
  const size_t unit_at = std::min(lower.find_first_of("kmgt"), lower.size());
  const std::string_view unit = std::string_view(lower).substr(unit_at);
  const bool is_unit = unit.size() == 1 || (unit.size() > 1 && (unit.substr(1) == "b" || unit.substr(1) == "ib"));
  const double step = kilo == Kilo::power_of_two || unit.ends_with("ib") ? 1024 : 1000;
  const double bytes = is_unit ? parse_real(trimmed(lower.substr(0, unit_at))).value_or(0) *
                                     std::pow(step, std::string_view("kmgt").find(unit.front()) + 1)
                               : 0;
  if (std::isnan(bytes) || bytes < step || bytes > 0x1p60)
    fail("it must be a size such as 512M or 1.5G, and at least 1K, not {}", in_quotes(text));
  return static_cast<int64_t>(bytes);
}

std::optional<int64_t> parse_integer(std::string_view text) { return parse_whole<int64_t>(text); }
std::optional<double> parse_real(std::string_view text) { return parse_whole<double>(text); }

std::string in_quotes(std::string_view text) {
  constexpr size_t kLongest = 160;
  return printable(text.substr(0, kLongest)).insert(0, 1, '\'').append(text.size() > kLongest ? "…'" : "'");
}

bool natural_less(std::string_view a, std::string_view b) {
  // Names mostly begin alike. Skip that, but not into a run of digits.
  size_t same = 0;
  while (same + 8 <= std::min(a.size(), b.size()) && std::memcmp(&a[same], &b[same], 8) == 0) same += 8;
  while (same > 0 && is_digit(a[same - 1])) --same;
  a.remove_prefix(same);
  b.remove_prefix(same);
  const bool tie_break = a < b;
  while (!a.empty() && !b.empty()) {
    if (is_digit(a.front()) && is_digit(b.front())) {
      const std::string_view x = pop_digits(a);
      const std::string_view y = pop_digits(b);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
    } else if (a.front() != b.front()) {
      return static_cast<uint8_t>(a.front()) < static_cast<uint8_t>(b.front());
    } else {
      a.remove_prefix(1);
      b.remove_prefix(1);
    }
  }
  return a.empty() && b.empty() ? tie_break : a.empty();
}

}  // namespace tensorloupe
