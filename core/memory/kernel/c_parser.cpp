#include "core/memory/kernel/c_parser.h"

#include <array>

#include "core/base/names.h"
#include "core/memory/kernel/c_types.h"

namespace tensorloupe {
namespace {

constexpr int kPrefixBinding = 12;
constexpr auto kRight = Infix::Joins::rightwards;
// clang-format off
constexpr auto kCInfixes = std::to_array<Infix>({
    {"<<=", 0, kRight}, {">>=", 0, kRight}, {"+=", 0, kRight}, {"-=", 0, kRight}, {"*=", 0, kRight}, {"/=", 0, kRight},
    {"%=", 0, kRight}, {"&=", 0, kRight}, {"^=", 0, kRight}, {"|=", 0, kRight},
    {"||", 2}, {"&&", 3}, {"==", 7}, {"!=", 7}, {"<<", 9}, {">>", 9}, {"<=", 8}, {">=", 8},
    {"=", 0, kRight}, {"?", 1, kRight}, {"|", 4}, {"^", 5}, {"&", 6}, {"<", 8}, {">", 8},
    {"+", 10}, {"-", 10}, {"*", 11}, {"/", 11}, {"%", 11},
    {"−", 10, Infix::Joins::leftwards, "-"}, {"×", 11, Infix::Joins::leftwards, "*"}});
// clang-format on

bool is_qualifier(std::string_view word) {
  return is_one_of(word, {"const", "constexpr", "static", "extern", "volatile", "register", "inline", "signed",
                          "__shared__", "__device__", "__global__", "__host__", "__constant__", "__forceinline__",
                          "__restrict__", "__restrict", "__align__", "alignas", "__launch_bounds__"});
}

}  // namespace

CParser::CParser(std::string_view text) : ExpressionParser(text, kCInfixes) {}

bool is_assignment(const Syntax& syntax) {
  return syntax.kind == Syntax::Kind::binary && syntax.text.ends_with('=') &&
         !is_one_of(syntax.text, {"==", "!=", "<=", ">="});
}

bool CParser::accept_word(std::string_view word) { return word_ahead() == word && accept(word); }

TextSpan CParser::expect(std::string_view sign) {
  if (!rest().starts_with(sign)) refuse(fmt("expected {}", sign));
  return take(sign.size());
}

void CParser::skip_brackets() {
  const char opening = rest().front();
  const char closing = opening == '(' ? ')' : opening == '{' ? '}' : '>';
  const TextSpan place = take(1);
  for (int depth = 1; depth > 0; take(1)) {
    if (rest().empty()) throw FormulaError(fmt("this bracket needs its {}", closing), place);
    depth += rest().front() == opening ? 1 : rest().front() == closing ? -1 : 0;
  }
}

std::string_view CParser::qualified_word() {
  while (!word_ahead().empty() && rest().substr(word_ahead().size()).starts_with("::")) take(word_ahead().size() + 2);
  return word_ahead();
}

bool CParser::accept_stars() {
  bool has_star = false;
  while (accept("*") || accept_word("const") || accept_word("__restrict__") || accept_word("__restrict"))
    has_star = has_star || text_[end_ - 1] == '*';
  return has_star;
}

std::optional<CParser::TypeName> CParser::type_name(bool allows_any) {
  const std::pair before(at_, end_);
  TypeName type;
  for (std::string_view word = qualified_word(); !word.empty() && !is_digit(word.front()); word = qualified_word()) {
    const bool lengthens = is_one_of(type.name, {"unsigned", "long", "short", "unsigned long", "unsigned short"}) &&
                           is_one_of(word, {"int", "long", "short", "char"});
    if (is_qualifier(word)) {
      take(word.size());
      if (word == "__shared__") type.space = ArraySpace::shared;
      if (word == "__constant__") type.space = ArraySpace::constant;
      if (word == "__device__" && type.space == ArraySpace::unknown) type.space = ArraySpace::global;
      type.is_kernel = type.is_kernel || word == "__global__";
      allows_any = true;
      if (rest().starts_with('(')) skip_brackets();
    } else if (lengthens) {
      take(word.size());
      if (type.name == "unsigned" && word != "int") type.name += fmt(" {}", word);
    } else if (type.name.empty() && (allows_any || find_c_type(word) != nullptr || aliases_.contains(word))) {
      take(word.size());
      type.name = aliases_.contains(word) ? aliases_.find(word)->second : word;
    } else {
      break;
    }
  }
  if (type.name.empty()) {
    std::tie(at_, end_) = before;
    return std::nullopt;
  }
  type.is_pointer = accept_stars();
  return type;
}

Syntax CParser::right_of(const Infix& infix) {
  if (infix.sign != "?") return ExpressionParser::right_of(infix);
  Syntax chosen = expression(0);
  const TextSpan colon = expect(":");
  Syntax other = expression(infix.binding);
  const size_t first = chosen.span.first;
  return node(list, "", colon, first, listed(std::move(chosen), std::move(other)));
}

Syntax CParser::cast_to(const TypeName& type, size_t first, Syntax operand) const {
  const TextSpan word{first, operand.span.first};
  Syntax cast = node(call, type.name, word, first, listed(std::move(operand)));
  cast.keyword = type.is_pointer ? "pointer" : "cast";
  return cast;
}

Syntax CParser::stepped(Syntax variable, TextSpan sign, size_t first) const {
  return node(binary, text_[sign.first] == '+' ? "+=" : "-=", sign, first,
              listed(std::move(variable), node(number, "1", sign, sign.first)));
}

Syntax CParser::prefixed() {
  const auto is_step = [&] { return rest().starts_with("++") || rest().starts_with("--"); };
  if (is_step()) {
    const TextSpan sign = take(2);
    return stepped(expression(kPrefixBinding), sign, sign.first);
  }
  if (rest().starts_with('*') && at_ > 0 && text_[at_ - 1] == '*') refuse("C has no **; multiply, or shift with <<");
  if (const std::string_view after = trimmed(rest().substr(rest().starts_with('*') ? 1 : rest().size()));
      !after.empty() && is_digit(after.front()))
    refuse("expected a name or a number");
  for (const std::string_view sign : {"-", "−", "+", "~", "!", "*", "&"}) {
    if (!rest().starts_with(sign)) continue;
    const TextSpan place = take(sign.size());
    std::vector<Syntax> operand = listed(expression(kPrefixBinding));
    return node(unary, sign == "−" ? "-" : sign, place, place.first, std::move(operand));
  }
  Syntax value = primary();
  while (true) {
    const size_t first = value.span.first;
    if (is_step()) {
      const TextSpan sign = take(2);
      value = stepped(std::move(value), sign, first);
    } else if (rest().starts_with('[')) {
      const TextSpan opening = take(1);
      std::vector<Syntax> parts = listed(std::move(value), expression(0));
      if (rest().starts_with(',')) refuse("C gives each subscript its own brackets, as in a[i][j]");
      close("]", opening);
      value = node(subscript, "", {opening.first, end_}, first, std::move(parts));
    } else if (accept(".")) {
      const std::string_view member = word_ahead();
      const TextSpan place = take(member.size());
      value = node(attribute, member, place, first, listed(std::move(value)));
    } else {
      return value;
    }
  }
}

Syntax CParser::primary() {
  if (rest().starts_with('(')) {
    const TextSpan opening = take(1);
    if (const std::optional<TypeName> type = type_name(false); type && accept(")"))
      return cast_to(*type, opening.first, expression(kPrefixBinding));
    at_ = opening.end;
    Syntax inner = expression(0);
    close(")", opening);
    inner.span = {opening.first, end_};
    return inner;
  }
  qualified_word();
  const std::string_view word = word_ahead(true);
  if (word.empty()) refuse(rest().empty() ? "expected a name or a number at the end" : "expected a name or a number");
  if (is_digit(word.front()) || word.front() == '.') return numeral();
  const TextSpan place = take(word.size());
  std::optional<TypeName> type;
  if (word.ends_with("_cast") && accept("<")) {
    type = type_name(true);
    if (!type) refuse("expected a type");
    expect(">");
  } else if (!rest().starts_with('(')) {
    return node(name, word, place, place.first);
  } else if (find_c_type(word) != nullptr) {
    type = {.name = std::string(word)};
  }
  std::vector<Syntax> parts;
  items(")", expect("("), parts, [this] { return expression(0); });
  if (type && parts.size() == 1) return cast_to(*type, place.first, std::move(parts.front()));
  return node(call, word, place, place.first, std::move(parts));
}

}  // namespace tensorloupe
