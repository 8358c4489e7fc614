#include "core/memory/bit_fields.h"

#include <array>

#include "core/base/text.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {
namespace {

using Part = BitFields::Part;

std::string number_text(double value) {
  const bool is_whole = std::abs(value) < 1e15 && value == std::floor(value);
  return is_whole ? fmt("{:.0f}", value) : to_text(Element::nearest(DType::f64, value));
}

void split_integer(BitFields& result, Element element, const Encoding& type) {
  const std::string value = to_text(element);
  if (type.kind != Kind::signed_integer) {
    result.fields = {{Part::digits, type.bits, element.bits & low_mask(type.bits), "each worth twice the next"}};
    result.formula = "= " + value;
    result.remark = type.kind == Kind::boolean ? "Any byte but 0 is true." : fmt("From 0 to {}.", low_mask(type.bits));
    return;
  }
  const uint64_t rest = element.bits & low_mask(type.bits - 1);
  const uint64_t sign = (element.bits >> (type.bits - 1)) & 1;
  const uint64_t weight = uint64_t{1} << (type.bits - 1);
  result.fields = {{Part::sign, 1, sign, sign != 0 ? fmt("−{}", weight) : "0"},
                   {Part::digits, type.bits - 1, rest, fmt("{}", rest)}};
  result.formula = fmt("−{}×{} + {} = {}", sign, weight, rest, value);
  result.remark = fmt("Two's complement, from −{} to {}.", weight, weight - 1);
}

void split_power_of_two(BitFields& result, Element element, const Encoding& type) {
  const bool is_nan = std::isnan(element.value());
  const int power = static_cast<int>(element.bits) - type.bias;
  result.fields = {{Part::exponent, type.bits, element.bits,
                    is_nan ? "all ones" : fmt("{} − {} = {}", element.bits, type.bias, power)}};
  result.formula = is_nan ? "This code is NaN" : fmt("2^{} = {}", power, exact_text(element));
  result.remark = "Only powers of two: no sign, no mantissa and no zero.";
}

void split_float(BitFields& result, Element element, const Encoding& type) {
  const uint64_t sign = (element.bits >> (type.bits - 1)) & 1;
  const uint64_t exponent = (element.bits >> type.mantissa_bits) & low_mask(type.exponent_bits);
  const uint64_t mantissa = element.bits & low_mask(type.mantissa_bits);
  const uint64_t whole = uint64_t{1} << type.mantissa_bits;
  const int power = std::max(static_cast<int>(exponent), 1) - type.bias;
  const double value = element.value();
  const bool is_number = std::isfinite(value);
  const int leading = exponent == 0 ? 0 : 1;
  result.fields = {{Part::sign, 1, sign, sign != 0 ? "−" : "+"},
                   {Part::exponent, type.exponent_bits, exponent,
                    !is_number      ? "reserved"
                    : exponent == 0 ? fmt("0 stands for {}", power)
                                    : fmt("{} − {} = {}", exponent, type.bias, power)},
                   {Part::mantissa, type.mantissa_bits, mantissa,
                    is_number ? fmt("{} + {}/{}", leading, mantissa, whole) : "reserved"}};
  const std::string range = fmt("The largest is {}, the smallest above 0 is {}.",
                                short_real(decode(type, largest_finite_code(type)), 5), short_real(decode(type, 1)));
  if (!is_number) {
    result.formula = fmt("This code is {}", std::isnan(value) ? "NaN" : value > 0 ? "+infinity" : "−infinity");
    result.remark = range;
    return;
  }
  result.formula =
      fmt("{}2^{} × {} = {}", sign != 0 ? "−" : "+", power,
          number_text(leading + static_cast<double>(mantissa) / static_cast<double>(whole)), exact_text(element));
  result.remark =
      fmt("{}Numbers here are {} apart. {}", exponent == 0 && mantissa != 0 ? "Subnormal: no leading 1. " : "",
          short_real(std::ldexp(1.0, power - type.mantissa_bits)), range);
}

}  // namespace

std::string BitFields::Field::digits() const { return fmt("{:0{}b}", code, width); }

BitFields::BitFields(Element element) {
  const Encoding& type = info(element.dtype).encoding;
  if (type.kind != Kind::floating) {
    split_integer(*this, element, type);
  } else if (type.specials == Specials::exponent_only) {
    split_power_of_two(*this, element, type);
  } else {
    split_float(*this, element, type);
  }
}

std::string_view part_name(Part part) {
  return std::array{"sign", "exponent", "mantissa", "digits"}.at(static_cast<size_t>(part));
}

std::string block_formula(const BlockFacts& facts) {
  const auto exact = [](float value) { return to_text(Element::nearest(DType::f32, value)); };
  if (!facts.code) return fmt("block scale {} × {} from a lookup grid", exact(facts.scale), short_real(facts.level));
  std::string text = fmt("code {}: scale {} × {}", *facts.code, exact(facts.scale), facts.level);
  if (facts.shift != 0) text += fmt(" {} {}", facts.shift < 0 ? "−" : "+", exact(std::abs(facts.shift)));
  return text;
}

std::string exact_text(Element element) {
  if (info(element.dtype).encoding.kind != Kind::floating) return to_text(element);
  return std::isnan(element.value()) ? "nan" : number_text(element.value());
}

}  // namespace tensorloupe
