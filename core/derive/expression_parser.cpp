#include "core/derive/expression_parser.h"

#include <algorithm>
#include <utility>

#include "core/base/text.h"

namespace tensorloupe {

ExpressionParser::ExpressionParser(std::string_view text, std::span<const Infix> infixes)
    : text_(text), infixes_(infixes) {
  if (text.size() > kLongestFormula)
    throw FormulaError(fmt("it is over {} characters long", with_commas(kLongestFormula)),
                       {kLongestFormula, text.size()});
}

Syntax ExpressionParser::right_of(const Infix& infix) {
  return expression(infix.binding + (infix.joins == Infix::Joins::rightwards ? 0 : 1));
}

Syntax ExpressionParser::expression(int least_binding) {
  if (++nesting_ > kDeepestFormula) refuse(fmt("it is over {} steps deep", kDeepestFormula));
  Syntax left = prefixed();
  for (bool has_compared = false;;) {
    const auto infix = std::ranges::find_if(infixes_, [&](const Infix& each) { return rest().starts_with(each.sign); });
    if (infix == infixes_.end() || infix->binding < least_binding) break;
    const TextSpan sign = take(infix->sign.size());
    if (infix->joins == Infix::Joins::never && std::exchange(has_compared, true))
      throw FormulaError("comparisons do not chain; put each in brackets, as in (0 < x) & (x < 1)", sign);
    Syntax right = right_of(*infix);
    const size_t first = left.span.first;
    left = node(binary, infix->meaning, sign, first, listed(std::move(left), std::move(right)));
  }
  --nesting_;
  return left;
}

bool ExpressionParser::items(std::string_view bracket, TextSpan opening, std::vector<Syntax>& parts,
                             const std::function<Syntax()>& read) {
  bool has_comma = false;
  while (!rest().starts_with(bracket) && !rest().empty()) {
    parts.push_back(read());
    if (!accept(",")) break;
    has_comma = true;
  }
  close(bracket, opening);
  return has_comma;
}

std::string_view ExpressionParser::rest() {
  at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
  return text_.substr(at_);
}

std::string_view ExpressionParser::word_ahead(bool with_dots) {
  const std::string_view text = rest();
  return text.substr(0, std::ranges::find_if_not(text, [&](char c) {
                          return is_name_character(c) || (with_dots && c == '.');
                        }) - text.begin());
}

TextSpan ExpressionParser::take(size_t length) {
  rest();
  at_ += length;
  end_ = at_;
  return {at_ - length, at_};
}

bool ExpressionParser::accept(std::string_view sign) {
  if (!rest().starts_with(sign)) return false;
  take(sign.size());
  return true;
}

void ExpressionParser::refuse(const std::string& cause) {
  std::string_view after = rest();
  if (!after.empty()) pop_character(after);
  throw FormulaError(cause, {at_, std::max(at_ + word_ahead().size(), text_.size() - after.size())});
}

void ExpressionParser::close(std::string_view bracket, TextSpan opening) {
  if (accept(bracket)) return;
  if (rest().empty()) throw FormulaError(fmt("this bracket needs its {}", bracket), opening);
  refuse(fmt("expected an operator, a comma or {}", bracket));
}

Syntax ExpressionParser::node(Syntax::Kind kind, std::string_view text, TextSpan word, size_t first,
                              std::vector<Syntax> parts) const {
  Syntax result{kind, std::string(text), {first, end_}, std::move(parts), word};
  for (const Syntax& part : result.parts) result.depth = std::max(result.depth, part.depth + 1);
  if (result.depth > kDeepestFormula) throw FormulaError(fmt("it is over {} steps deep", kDeepestFormula), word);
  return result;
}

Syntax ExpressionParser::numeral() {
  const std::string_view text = rest();
  size_t length = word_ahead(true).size();
  if (!text.starts_with("0x") && lower_case(text.substr(0, length)).ends_with('e') &&
      text.find_first_of("+-", length) == length)
    length = std::find_if_not(text.begin() + length + 1, text.end(), is_name_character) - text.begin();
  const TextSpan place = take(length);
  return node(number, text.substr(0, length), place, place.first);
}

}  // namespace tensorloupe
