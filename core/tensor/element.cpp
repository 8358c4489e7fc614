#include "core/tensor/element.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>

#include "core/base/text.h"
#include "core/tensor/casting.h"

namespace tensorloupe {
namespace {

static_assert(std::endian::native == std::endian::little);

template <class... Arguments>
std::string chars(Arguments... arguments) {
  std::array<char, 48> buffer{};
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), arguments...).ptr};
}

std::string shortest_finite(const Encoding& type, uint64_t bits, double value) {
  // With so few codes, the shortest text that reads back is far from the value: 0.02 for 0.015625.
  if (type.bits == 64 || type.bits <= 8) return chars(value);
  const auto reads_back = [&](const std::string& text) {
    return encode(type, parse_real(text).value_or(kNaN)) == bits;
  };
  if (type.bits == 32) {
    // One f32 does not survive being read as a double first, as we and most JSON readers do.
    const std::string text = chars(static_cast<float>(value));
    return reads_back(text) ? text : chars(value, std::chars_format::general, 8);
  }
  for (int digits = 0;; ++digits) {
    // At a power of two the interval is lopsided, so the next decimal up may fit where the nearest does not.
    const double unit = value == 0 ? 0 : std::pow(10.0, std::floor(std::log10(std::abs(value))) - digits);
    for (const double candidate : {value, value + std::copysign(unit / 2, value)}) {
      const std::string rounded = chars(candidate, std::chars_format::scientific, digits);
      if (!reads_back(rounded)) continue;
      // 448 is as short as 450, and true.
      const std::string text = chars(parse_real(rounded).value_or(value));
      const std::string exact = chars(value);
      return exact.size() <= text.size() ? exact : text;
    }
  }
}

std::string float_text(Element element) {
  const Encoding& type = info(element.dtype).encoding;
  const double value = element.value();
  if (std::isfinite(value)) return shortest_finite(type, element.bits, value);
  if (std::isinf(value)) return value < 0 ? "-inf" : "inf";
  if (element.bits == encode(type, kNaN)) return "nan";
  return element.bits == encode(type, -kNaN) ? "-nan" : "nan:" + lower_case(bits_text(element));
}

[[noreturn]] void fail_to_parse(DType dtype, std::string_view text, std::string_view why) {
  fail("{} is not a value of type {}: {}", in_quotes(text), info(dtype).name, why);
}

Element parse_bits(DType dtype, std::string_view text) {
  uint64_t bits = 0;
  const auto [end, error] = std::from_chars(text.begin() + 2, text.end(), bits, 16);
  const int width = info(dtype).encoding.bits;
  if (error != std::errc() || end != text.end() || bits > low_mask(width)) {
    fail_to_parse(dtype, text, fmt("expected at most {} bits in hexadecimal", width));
  }
  return {dtype, bits};
}

Element parse_float(DType dtype, std::string_view text) {
  if (text.starts_with("nan:0x")) {
    const Element element = parse_bits(dtype, text.substr(4));
    if (!std::isnan(element.value())) fail_to_parse(dtype, text, "those bits are not a NaN");
    return element;
  }
  const std::optional<double> value = parse_real(text);
  if (!value) fail_to_parse(dtype, text, "not a number in range");
  const Element element = Element::nearest(dtype, *value);
  if (!comes_near(info(dtype).encoding, element.bits, *value)) fail_to_parse(dtype, text, "the type cannot hold it");
  return element;
}

Element parse_whole_number(DType dtype, std::string_view text) {
  const Encoding& type = info(dtype).encoding;
  Integer integer{text.starts_with('-'), 0};
  const std::string_view digits = text.substr(integer.negative || text.starts_with('+') ? 1 : 0);
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), integer.magnitude);
  bool valid = error == std::errc() && end == digits.end();
  if (!valid) {
    // "3.0" and "1e3" are whole numbers too, where a double holds them exactly.
    const double value = std::abs(parse_real(text).value_or(kNaN));
    valid = value == std::floor(value) && value < 0x1p53;
    if (valid) integer.magnitude = static_cast<uint64_t>(value);
  }
  if (!valid || integer.magnitude > largest_magnitude(type, integer.negative)) {
    const uint64_t least = largest_magnitude(type, true);
    fail_to_parse(
        dtype, text,
        fmt("expected a whole number from {}{} to {}", least > 0 ? "-" : "", least, largest_magnitude(type, false)));
  }
  return {dtype, saturated_bits(type, integer)};
}

// "1.5-2j", "2j" or "1.5".
Element parse_complex(DType part, std::string_view text) {
  if (!text.ends_with('j')) return Element::complex(parse_float(part, text), {part, 0});
  text.remove_suffix(1);
  std::string_view real = "0";
  // The parts meet at the first sign that follows a whole number; an exponent's sign does not.
  for (size_t sign = text.find_first_of("+-", 1); sign != std::string_view::npos;
       sign = text.find_first_of("+-", sign + 1)) {
    if (text.starts_with("nan:") || parse_real(text.substr(0, sign))) {
      real = text.substr(0, sign);
      text.remove_prefix(text[sign] == '+' ? sign + 1 : sign);
      break;
    }
  }
  return Element::complex(parse_float(part, real), parse_float(part, text));
}

}  // namespace

Element Element::nearest(DType dtype, double value) { return {value_type(dtype), encode(info(dtype).encoding, value)}; }

Element Element::complex(Element real, Element imaginary) {
  if (real.dtype == DType::f64) return {DType::c128, real.bits, imaginary.bits};
  return {DType::c64, real.bits | (imaginary.bits << 32)};
}

Element Element::load(DType dtype, const std::byte* memory) {
  std::array<uint64_t, 2> words{};
  std::memcpy(words.data(), memory, element_size(dtype));
  return {dtype, words[0], words[1]};
}

void Element::store(std::byte* memory) const {
  std::memcpy(memory, std::array{bits, upper_bits}.data(), element_size(dtype));
}

double Element::value() const {
  if (dtype == DType::c128) return complex_magnitude(real_part().value(), imaginary_part().value());
  return decode(info(dtype).encoding, bits);
}

std::string to_text(Element element) {
  const Encoding& type = info(element.dtype).encoding;
  switch (type.kind) {
    case Kind::signed_integer:
      return chars(sign_extended(element.bits, type.bits));
    case Kind::unsigned_integer:
      return chars(element.bits);
    case Kind::boolean:
      return element.bits > 1 ? bits_text(element) : element.bits == 1 ? "true" : "false";
    case Kind::floating:
      return float_text(element);
    case Kind::complex:
      break;
  }
  const std::string imaginary = float_text(element.imaginary_part());
  return float_text(element.real_part()) + (imaginary.starts_with('-') ? "" : "+") + imaginary + "j";
}

std::string fitted_text(Element element, size_t characters) {
  std::string text = to_text(element);
  const std::string_view mark = is_complex(element.dtype) ? "|" : "";
  for (int digits = 7; digits > 0 && text.size() > characters; --digits)
    text = fmt("{0}{1}{0}", mark, short_real(element.value(), digits));
  return text.size() <= characters ? text : "";
}

std::string bits_text(Element element) {
  if (element.dtype == DType::c128) return fmt("0x{:016X}{:016X}", element.upper_bits, element.bits);
  return fmt("0x{:0{}X}", element.bits, (info(element.dtype).encoding.bits + 3) / 4);
}

Element parse_element(DType dtype, std::string_view text) {
  text = trimmed(text);
  dtype = value_type(dtype);
  if (text.starts_with("0x")) return parse_bits(dtype, text);
  const Encoding& type = info(dtype).encoding;
  if (type.kind == Kind::floating) return parse_float(dtype, text);
  if (type.kind == Kind::complex) return parse_complex(part_type(dtype), text);
  if (is_integer(type)) return parse_whole_number(dtype, text);
  const std::string word = lower_case(text);
  if (word != "true" && word != "false" && word != "1" && word != "0")
    fail_to_parse(dtype, text, "expected true or false");
  return {dtype, word == "true" || word == "1" ? 1U : 0U};
}

Element cast(Element element, DType dtype) {
  dtype = value_type(dtype);
  if (element.dtype == dtype) return element;
  if (is_complex(element.dtype) && is_complex(dtype))
    return Element::complex(cast(element.real_part(), part_type(dtype)),
                            cast(element.imaginary_part(), part_type(dtype)));
  return {dtype, cast_bits(info(element.dtype).encoding, info(dtype).encoding, element.bits)};
}

void check_castable(DType from, DType to) {
  if (is_complex(from) && !is_complex(to))
    fail("converting {} to {} would drop the imaginary parts", info(from).name, info(to).name);
}

}  // namespace tensorloupe
