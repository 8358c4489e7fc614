#include "core/memory/kernel/c_text.h"

#include <algorithm>

#include "core/base/names.h"

namespace tensorloupe {
namespace {

std::string_view from_next_sign(std::string_view text, size_t at) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n", at), text.size()));
}

bool starts_with_word(std::string_view text, std::string_view word) {
  return text.starts_with(word) && (text.size() == word.size() || !is_name_character(text[word.size()]));
}

size_t conditional_end(std::string_view text, size_t at) {
  for (int depth = 0; at < text.size(); at = text.find('#', at + 1)) {
    depth += text.substr(at).starts_with("#if") ? 1 : text.substr(at).starts_with("#endif") ? -1 : 0;
    if (depth == 0) return at + std::string_view("#endif").size();
  }
  return text.size();
}

size_t subscripts_end(std::string_view text, size_t at) {
  for (int depth = 0; at < text.size() && (depth > 0 || text[at] == '['); ++at)
    depth += text[at] == '[' ? 1 : text[at] == ']' ? -1 : 0;
  return at;
}

bool begins_change(std::string_view after) {
  if (after.starts_with("++") || after.starts_with("--") || after.starts_with("<<=") || after.starts_with(">>="))
    return true;
  if (after.find_first_of("+-*/%&|^") == 0) after.remove_prefix(1);
  return after.starts_with('=') && !after.starts_with("==");
}

}  // namespace

std::string plain_c(std::string_view source) {
  std::string text(source.substr(0, kLongestFormula + 1));
  const auto blank = [&](size_t first, size_t end) { std::fill(&text[first], &text[std::min(end, text.size())], ' '); };
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.compare(at, 2, "//") == 0) blank(at, text.find('\n', at));
    if (text.compare(at, 2, "/*") == 0) blank(at, std::min(text.find("*/", at + 2), text.size()) + 2);
    if (text.compare(at, 2, "\u00a0") == 0) blank(at, at + 2);  // As web pages have them.
    if (text.compare(at, 2, "\\\n") == 0 || text.compare(at, 3, "\\\r\n") == 0) blank(at, text.find('\n', at) + 1);
    if (text.compare(at, 3, "\"C\"") == 0) blank(at, at + 3);
    if (text[at] == '\'' && at + 2 < text.size() && text[at + 2] == '\'')
      text.replace(at, 3, fmt("{:<3}", static_cast<unsigned char>(text[at + 1])));
    if (text[at] != '"') continue;
    size_t end = at + 1;
    while (end < text.size() && text[end] != '"' && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
    blank(at, end + 1);
    text[at] = '0';
  }
  for (size_t at = text.find('#'); at < text.size(); at = text.find('#', at + 1)) {
    const size_t end = text.find('\n', at);
    if (text.compare(at, 7, "#pragma") == 0 || text.compare(at, 8, "#include") == 0) {
      blank(at, end);
    } else if (end != std::string::npos) {
      text[end] = ';';
    }
  }
  return text;
}

size_t statement_end(std::string_view text, size_t first) {
  if (text.substr(first).starts_with("#if")) return conditional_end(text, first);
  int depth = 0;
  for (size_t at = first; at < text.size(); ++at) {
    const char sign = text[at];
    if (sign == '}' && depth == 0 && at > first) return at;
    depth = std::max(depth + (sign == '(' || sign == '{' ? 1 : sign == ')' || sign == '}' ? -1 : 0), 0);
    if (depth == 0 && (sign == ';' || sign == '}') && !starts_with_word(from_next_sign(text, at + 1), "else"))
      return at + 1;
  }
  return text.size();
}

std::vector<NameUse> names_used(std::string_view text, TextSpan part) {
  text = text.substr(0, part.end);
  std::vector<NameUse> uses;
  for (size_t at = part.first, end = 0; at < text.size(); at = std::max(end, at + 1)) {
    end = std::find_if_not(text.begin() + at, text.end(), is_name_character) - text.begin();
    if (end == at || is_digit(text[at])) continue;
    const std::string_view before = text.substr(0, text.substr(0, at).find_last_not_of(' ') + 1);
    if (before.ends_with('.')) continue;
    const std::string_view after = from_next_sign(text, end);
    const bool has_subscript = after.starts_with('[');
    const bool is_address = before.ends_with('&') && !before.ends_with("&&");
    uses.push_back(
        {text.substr(at, end - at),
         {at, has_subscript ? subscripts_end(text, text.size() - after.size()) : end},
         has_subscript,
         !has_subscript && (begins_change(after) || is_address || before.ends_with("++") || before.ends_with("--"))});
  }
  return uses;
}

}  // namespace tensorloupe
