#include "core/derive/syntax.h"

#include <algorithm>
#include <array>

#include "core/base/names.h"
#include "core/derive/expression_parser.h"

namespace tensorloupe {
namespace {

constexpr int kNegating = 8;
using enum Infix::Joins;
// The last are as papers and word processors have them.
constexpr auto kInfixes = std::to_array<Infix>({{"**", 9, rightwards},
                                                {"//", 7},
                                                {"<<", 5},
                                                {">>", 5},
                                                {"<=", 1, never},
                                                {">=", 1, never},
                                                {"==", 1, never},
                                                {"!=", 1, never},
                                                {"<", 1, never},
                                                {">", 1, never},
                                                {"|", 2},
                                                {"^", 3},
                                                {"&", 4},
                                                {"+", 6},
                                                {"-", 6},
                                                {"*", 7},
                                                {"/", 7},
                                                {"%", 7},
                                                {"@", 7},
                                                {"−", 6, leftwards, "-"},
                                                {"×", 7, leftwards, "*"}});

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kQuotes{
    {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}}};

class FormulaParser final : ExpressionParser {
 public:
  FormulaParser(std::string_view formula, const std::function<bool(std::string_view)>& is_name)
      : ExpressionParser(formula, kInfixes), is_name_(is_name) {}

  Syntax whole() {
    Syntax all = expression(0);
    if (rest().empty()) return all;
    if (is_one_of(word_ahead(), {"and", "or"})) refuse("write & or |, with each comparison in brackets");
    if (word_ahead() == "if") refuse("write where(condition, this, that)");
    if (rest().starts_with('=')) refuse("a formula has no assignment; to compare, write ==");
    refuse(rest().starts_with(')') || rest().starts_with(']') ? "this bracket closes nothing"
                                                              : "expected an operator, such as * or @");
  }

 private:
  Syntax prefixed() override {
    for (const std::string_view sign : {"-", "−", "+", "~"}) {
      if (!rest().starts_with(sign)) continue;
      const TextSpan place = take(sign.size());
      std::vector<Syntax> operand = listed(expression(kNegating));
      return node(unary, sign == "−" ? "-" : sign, place, place.first, std::move(operand));
    }
    Syntax value = primary();
    while (rest().starts_with('[') || rest().starts_with('.')) {
      const size_t first = value.span.first;
      const bool is_subscript = rest().starts_with('[');
      const TextSpan opening = take(1);
      std::vector<Syntax> parts = listed(std::move(value));
      if (is_subscript) {
        items("]", opening, parts, [this] { return index(); });
        value = node(subscript, "", {opening.first, end_}, first, std::move(parts));
        continue;
      }
      const std::string_view word = word_ahead();
      if (word.empty()) refuse("expected a name after the dot, such as T or sum()");
      const TextSpan place = take(word.size());
      const bool is_call = rest().starts_with('(');
      if (is_call) items(")", take(1), parts, [this] { return argument(); });
      value = node(is_call ? call : attribute, word, place, first, std::move(parts));
    }
    return value;
  }

  Syntax argument() {
    const std::string_view word = word_ahead();
    const std::string_view after = trimmed(rest().substr(word.size()));
    const bool has_keyword = !word.empty() && after.starts_with('=') && !after.starts_with("==");
    const size_t first = at_;
    if (has_keyword) {
      take(word.size());
      accept("=");
    }
    Syntax value = expression(0);
    if (!has_keyword) return value;
    value.keyword = word;
    value.span.first = first;
    return value;
  }

  Syntax index() {
    if (rest().starts_with("...")) {
      const TextSpan place = take(3);
      return node(name, "...", place, place.first);
    }
    const size_t first = at_;
    std::vector<Syntax> parts;
    do {
      parts.push_back(rest().find_first_of(":,]") == 0 || rest().empty() ? Syntax() : expression(0));
    } while (parts.size() < 3 && accept(":"));
    if (parts.size() == 1 && parts.front().kind == omitted) refuse("expected an index or a slice");
    if (parts.size() == 1) return std::move(parts.front());
    parts.resize(3);
    return node(slice, "", {first, end_}, first, std::move(parts));
  }

  Syntax quoted(std::string_view opening, std::string_view closing) {
    const size_t first = take(opening.size()).first;
    std::string text;
    for (; !text_.substr(at_).starts_with(closing); ++at_) {
      if (at_ == text_.size()) throw FormulaError(fmt("this name needs its closing {}", closing), {first, at_});
      const std::string_view next = text_.substr(at_ + 1);
      if (text_[at_] == '\\' && (next.starts_with(closing) || next.starts_with('\\'))) ++at_;
      text += text_[at_];
    }
    take(closing.size());
    return node(string, text, {first, end_}, first);
  }

  Syntax primary() {
    if (rest().starts_with('(') || rest().starts_with('[')) {
      const bool is_round = rest().starts_with('(');
      const TextSpan opening = take(1);
      std::vector<Syntax> parts;
      const bool has_comma = items(is_round ? ")" : "]", opening, parts, [this] { return expression(0); });
      if (!is_round || has_comma || parts.size() != 1)
        return node(list, "", {opening.first, end_}, opening.first, std::move(parts));
      parts.front().span = {opening.first, end_};
      return std::move(parts.front());
    }
    for (const auto& [opening, closing] : kQuotes) {
      if (rest().starts_with(opening)) return quoted(opening, closing);
    }
    std::string_view word = word_ahead(true);
    if (word.empty() || (word.front() == '.' && (word.size() == 1 || !is_digit(word[1]))))
      refuse(rest().empty() ? "expected a tensor or a number at the end" : "expected a tensor or a number");
    const bool is_numeric = is_digit(word.front()) || word.front() == '.';
    if (is_numeric && parse_real(word)) return numeral();
    const bool is_called = trimmed(rest().substr(word.size())).starts_with('(');
    for (size_t end = is_called ? word.rfind('.') : word.size(); end != std::string_view::npos && end > 0;
         end = word.rfind('.', end - 1)) {
      if (!is_name_(word.substr(0, end)) || (is_numeric && parse_real(word.substr(0, end)))) continue;
      const TextSpan place = take(end);
      return node(name, word.substr(0, end), place, place.first);
    }
    if (is_numeric) return numeral();
    const TextSpan place = take(word.size());
    for (const std::string_view module : {"np.", "numpy.", "linalg."}) {
      if (word.starts_with(module)) word.remove_prefix(module.size());
    }
    std::vector<Syntax> parts;
    if (is_called) items(")", take(1), parts, [this] { return argument(); });
    return node(is_called ? call : name, word, place, place.first, std::move(parts));
  }

  const std::function<bool(std::string_view)>& is_name_;
};

}  // namespace

int64_t line_number(std::string_view text, size_t place) { return std::ranges::count(text.substr(0, place), '\n') + 1; }

std::string FormulaError::with_line() const {
  if (!formula || formula->find('\n') == std::string::npos) return what();
  return fmt("line {}: {}", line_number(*formula, span.first), what());
}

std::string FormulaError::excerpt() const {
  constexpr size_t kContext = 60;
  std::string_view text = formula ? *formula : std::string_view();
  const size_t start = text.substr(0, span.first).find_last_of("\n\t") + 1;
  text = text.substr(0, text.find_first_of("\r\n", span.first)).substr(start);
  const auto part = [&](size_t first, size_t end) { return printable(text.substr(first, end - first)); };
  const size_t first = std::min(span.first - start, text.size());
  const size_t end = std::clamp(span.end - start, first, std::min(text.size(), first + 2 * kContext));
  const std::string before = first > kContext ? "…" + part(first - kContext, first) : part(0, first);
  return fmt("  {}{}{}\n  {}{}\n", before, part(first, std::min(end + kContext, text.size())),
             end + kContext < text.size() ? "…" : "", std::string(character_count(before), ' '),
             std::string(std::max<size_t>(character_count(part(first, end)), 1), '^'));
}

Syntax parse_formula(std::string_view formula, const std::function<bool(std::string_view)>& is_name) {
  return about_formula(formula, [&] { return FormulaParser(formula, is_name).whole(); });
}

bool is_name_character(char character) {
  return is_digit(character) || character == '_' || (character >= 'a' && character <= 'z') ||
         (character >= 'A' && character <= 'Z');
}

std::string formula_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char character : text) {
    if (character == '"' || character == '\\') quoted += '\\';
    quoted += character;
  }
  return quoted + '"';
}

}  // namespace tensorloupe
