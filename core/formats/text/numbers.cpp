#include "core/formats/text/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "core/base/text.h"
#include "core/formats/stored_elements.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {
namespace {

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
}

// Beyond f64's range, numbers become infinity or zero, as they do in NumPy.
std::optional<double> parse_any_size(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (end != text.end() || error == std::errc::invalid_argument) return std::nullopt;
  if (error == std::errc()) return number;
  const bool is_tiny = text.find("e-") != std::string_view::npos || text.find("0.") <= 1;
  return std::copysign(is_tiny ? 0 : kInfinity, text.starts_with('-') ? -1 : 1);
}

// Removes the marks from "1,234,567.5". Fails unless they stand before each three digits.
bool remove_grouping(std::string& text, char mark) {
  const size_t first_digit = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  size_t at = text.find(mark);
  if (at == std::string::npos) return true;
  const auto digits_end = [&](size_t from) {
    return static_cast<size_t>(std::find_if_not(text.begin() + from, text.end(), is_digit) - text.begin());
  };
  if (digits_end(first_digit) != at || at == first_digit || at > first_digit + 3 || text[first_digit] == '0')
    return false;
  for (; at < text.size() && text[at] == mark; at += 3) {
    text.erase(at, 1);
    if (digits_end(at) != at + 3) return false;
  }
  return text.find(mark) == std::string::npos;
}

std::optional<double> parse_spelled(std::string text, char decimal_mark) {
  constexpr std::array kMissing{"na", "n/a", "#n/a", "<na>", "null", "none"};
  if (std::ranges::count(kMissing, text) > 0) return kNaN;
  if (text == "true" || text == "false") return text == "true" ? 1 : 0;
  for (const char mark : {decimal_mark == '.' ? ',' : '.', '\'', '~', ' '}) {
    if (!remove_grouping(text, mark)) return std::nullopt;
  }
  std::ranges::replace(text, ',', '.');
  std::ranges::replace(text, 'd', 'e');  // Fortran's exponent.
  return parse_any_size(text);
}

std::optional<TextNumber> parse_complex(std::string text, char decimal_mark) {
  text.pop_back();
  std::erase(text, ' ');
  replace_all(text, "+-", "-");
  size_t sign = text.find_last_of("+-");
  if (sign != std::string::npos && sign > 0 && text[sign - 1] == 'e')
    sign = sign < 2 ? std::string::npos : text.find_last_of("+-", sign - 2);
  if (sign == std::string::npos) sign = 0;
  const std::optional<double> real = sign == 0 ? 0 : parse_spelled(text.substr(0, sign), decimal_mark);
  const std::optional<double> imaginary = parse_spelled(text.substr(sign), decimal_mark);
  return real && imaginary ? std::optional(TextNumber{*real, imaginary}) : std::nullopt;
}

}  // namespace

std::optional<TextNumber> parse_number(std::string_view text, char decimal_mark) {
  if (const std::optional<double> plain = decimal_mark == '.' ? parse_real(text) : std::nullopt)
    return TextNumber{*plain};
  constexpr size_t kLongest = 800;
  if (text.size() > kLongest || text.find('~') != std::string_view::npos) return std::nullopt;
  std::string plain = lower_case(text);
  if (std::ranges::any_of(plain, [](char c) { return (c & 0x80) != 0; })) {
    replace_all(plain, "−", "-");
    replace_all(plain, "∞", "inf");
    // Spaces that do not break only ever separate thousands.
    for (const char* space : {"\u00A0", "\u202F", "\u2009", "’"}) replace_all(plain, space, "~");
    plain.erase(0, plain.find_first_not_of('~'));
    plain.erase(plain.find_last_not_of('~') + 1);
  }
  // (1+2j), and np.float32(1.5) in a printed list.
  const size_t open = plain.find('(');
  if (plain.ends_with(')') && open != std::string::npos &&
      (plain.starts_with("np.") || (open == 0 && plain.ends_with("j)"))))
    plain = plain.substr(open + 1, plain.size() - open - 2);
  if (plain.size() > 1 && (plain.back() == 'j' || (plain.back() == 'i' && is_digit(plain[plain.size() - 2]))))
    return parse_complex(plain, decimal_mark);
  const std::optional<double> real = parse_spelled(plain, decimal_mark);
  return real ? std::optional(TextNumber{*real}) : std::nullopt;
}

std::optional<TextNumber> parse_cell(std::string_view text, char decimal_mark) {
  if (!text.ends_with('%')) return parse_number(text, decimal_mark);
  std::string digits(trimmed(text.substr(0, text.size() - 1)));
  while (!digits.empty() && !is_digit(digits.back()) && (digits.back() & 0x80) != 0)
    digits.pop_back();  // A no-break space.
  // Dividing by 100 would round twice.
  return parse_number(digits + "e-2", decimal_mark);
}

void NumberList::add(const TextNumber& number, std::string_view text) {
  real_.push_back(number.real);
  if (number.imaginary) set_last_imaginary(*number.imaginary);
  if (std::abs(number.real) >= 0x1p53 && rounding_note_.empty() && text.size() <= 20 &&
      std::ranges::all_of(text.substr(1), is_digit) && fmt("{:.0f}", number.real) != text) {
    rounding_note_ = fmt("integers such as {} are rounded, since text is read as f64", in_quotes(text));
  }
}

void NumberList::set_last_imaginary(double value) {
  imaginary_.resize(real_.size());
  imaginary_.back() = value;
}

LazyTensor NumberList::take(const Shape& shape) {
  if (imaginary_.empty()) return parsed_elements(std::move(real_), shape, false);
  imaginary_.resize(real_.size());
  std::vector<double> pairs;
  pairs.reserve(2 * real_.size());
  for (size_t i = 0; i < real_.size(); ++i) pairs.insert(pairs.end(), {real_[i], imaginary_[i]});
  return parsed_elements(std::move(pairs), shape, true);
}

}  // namespace tensorloupe
