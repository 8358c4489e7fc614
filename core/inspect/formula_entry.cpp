#include "core/inspect/formula_entry.h"

#include <algorithm>

#include "core/analysis/file_scope.h"
#include "core/base/names.h"
#include "core/base/remote_files.h"
#include "core/base/text.h"
#include "core/derive/functions.h"
#include "core/formats/fetching.h"

namespace tensorloupe {
namespace {

constexpr size_t kMostChoices = 8;

bool is_word_character(char character) { return is_name_character(character) || character == '.'; }

// Where the string that is open at the cursor begins, at its quote.
std::optional<size_t> open_quote(std::string_view before) {
  std::optional<size_t> opening;
  for (size_t at = 0; at < before.size(); at += opening && before[at] == '\\' ? 2 : 1) {
    if (opening ? before[at] == before[*opening] : before[at] == '"' || before[at] == '\'')
      opening = opening ? std::nullopt : std::optional(at);
  }
  return opening;
}

std::string_view word_before(std::string_view text) {
  return text.substr(text.rend() - std::find_if_not(text.rbegin(), text.rend(), is_word_character));
}

// Those that begin with what is typed, and then those that have its parts.
void add_tensors(Completions& completions, const FileScope& scope, const std::string& letter, std::string_view typed,
                 const std::function<std::string(std::string_view)>& spell) {
  std::vector<std::string_view> names = scope.names_in(letter);
  std::erase_if(names, [&](std::string_view name) { return !matches_filter(name, typed); });
  std::ranges::stable_partition(names, [&](std::string_view name) { return name.starts_with(typed); });
  for (const std::string_view name : names) {
    if (completions.choices.size() == kMostChoices) {
      ++completions.more;
      continue;
    }
    std::string detail;
    try {
      detail = Term::of(scope.find(letter, std::string(name), false).operands.front().tensor).text();
    } catch (const Error&) {
      detail = "not decoded";
    }
    completions.choices.push_back({spell(name), printable(name), std::move(detail)});
  }
}

void add_functions(Completions& completions, std::string_view typed) {
  for (const FormulaFunction& function : all_formula_functions()) {
    if (function.name.starts_with(typed) && completions.choices.size() < kMostChoices)
      completions.choices.push_back({fmt("{}(", function.name), fmt("{}({})", function.name, function.parameters),
                                     std::string(function.description)});
  }
}

Completions names_in_quotes(std::string_view text, size_t quote, size_t cursor, const FileScope& scope) {
  if (quote == 0 || text[quote - 1] != '[') return {};
  const std::string_view owner = word_before(text.substr(0, quote - 1));
  const std::string letter(owner.substr(0, owner.find('.')));
  if (!scope.has_file(letter)) return {};
  const size_t closing = text.find(std::string{text[quote], ']'}, cursor);
  const bool is_closed = closing != std::string_view::npos && text.find(text[quote], cursor) == closing;
  Completions completions{{quote, is_closed ? closing + 2 : cursor}};
  add_tensors(completions, scope, letter, text.substr(quote + 1, cursor - quote - 1),
              [](std::string_view name) { return formula_string(name) + "]"; });
  return completions;
}

}  // namespace

std::variant<View, std::string> read_entry(std::string_view text, const View& shown) {
  const std::string_view bare = trimmed(text);
  const bool is_of_x = bare == "x" || bare.starts_with("x[") || bare.starts_with("x.");
  try {
    return read_view(is_of_x ? shown.text() + std::string(bare.substr(1)) : std::string(bare), shown.source_shape());
  } catch (const Error&) {
    const bool is_list = matches_glob(std::string(bare), "[[][a-z]*") && !mentions(bare, {".shape", ".size"});
    const bool goes_on = (bare.starts_with('[') && !is_list) || (bare.starts_with('.') && !bare.starts_with("...") &&
                                                                 (bare.size() == 1 || !is_digit(bare[1])));
    if (goes_on) return fmt("_{}", text);
    // Nothing but a subscript without its brackets has only these.
    if (bare.find_first_not_of("0123456789:,.- ") == std::string_view::npos) throw;
    return std::string(text);
  }
}

std::string preview_entry(std::string_view text, const View& shown, const FileScope& scope) {
  std::variant<View, std::string> meaning;
  try {
    meaning = read_entry(text, shown);
  } catch (const Error& error) {
    throw FormulaError(error.what(), {0, text.size()});
  }
  if (const View* view = std::get_if<View>(&meaning)) return "a view, " + shape_text(view->shape());
  const std::string& formula = std::get<std::string>(meaning);
  try {
    const Derived derived = derive(formula, scope);
    int64_t remote_bytes = 0;
    for (const Operand& operand : derived.operands)
      remote_bytes += is_stand_in(scope.file(operand.file).source) ? operand.tensor.storage->input_bytes() : 0;
    return Term::of(derived.tensor).text() +
           (remote_bytes < kNotableFetch ? ""
                                         : fmt(", and fetches up to {} from the server", short_bytes(remote_bytes)));
  } catch (FormulaError& error) {
    const size_t added = formula.size() - text.size();
    error.span = {std::max(error.span.first, added) - added, std::max(error.span.end, added) - added};
    throw;
  }
}

Completions complete_entry(std::string_view text, size_t cursor, const FileScope& scope) {
  const std::string_view before = text.substr(0, cursor);
  if (const std::optional<size_t> quote = open_quote(before))
    return names_in_quotes(text, *quote, before.size(), scope);
  const std::string_view word = word_before(before);
  if (word.empty() || parse_real(word) || (cursor < text.size() && is_name_character(text[cursor]))) return {};
  const size_t dot = word.rfind('.');
  const std::string_view owner = word.substr(0, dot == std::string_view::npos ? 0 : dot);
  if (dot != std::string_view::npos &&
      (word.front() == '.' || owner == "np" || scope.has_word(owner) || scope.has_file(owner))) {
    Completions completions{{before.size() - word.size() + dot + 1, before.size()}};
    if (dot + 1 < word.size()) add_functions(completions, word.substr(dot + 1));
    if (!completions.choices.empty() || word.front() == '.') return completions;
  }
  // A letter or a whole name needs nothing more.
  if (scope.has_word(word) || scope.has_file(word)) return {};
  Completions completions{{before.size() - word.size(), before.size()}};
  add_functions(completions, word);
  if (word.size() > 1 && scope.has_file(scope.home())) {
    add_tensors(completions, scope, scope.home(), word, [&](std::string_view name) {
      const bool is_plain =
          std::ranges::all_of(name, is_word_character) && !parse_real(name) && !name.starts_with('.') && name != "x";
      return is_plain ? std::string(name) : fmt("{}[{}]", scope.home(), formula_string(name));
    });
  }
  return completions;
}

}  // namespace tensorloupe
