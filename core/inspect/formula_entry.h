#pragma once

#include <optional>
#include <variant>

#include "core/derive/syntax.h"
#include "core/tensor/view.h"

// What the text in the formula field means, and how it might go on.
namespace tensorloupe {

class FileScope;

// A view of the current tensor, if it is only that. Otherwise a formula, which begins with `_` if the text only goes on
// from the whole tensor, as `.sum(1)` does.
std::variant<View, std::string> read_entry(std::string_view text, const View& shown);

// The type and shape of the result. Fails with a FormulaError, whose span is of `text`.
std::string preview_entry(std::string_view text, const View& shown, const FileScope& scope);

struct Completions {
  struct Choice {
    std::string text;  // To put in place of the span.
    std::string label;
    std::string detail;
  };

  TextSpan span;
  std::vector<Choice> choices;  // The best first.
  int64_t more = 0;
};
Completions complete_entry(std::string_view text, size_t cursor, const FileScope& scope);

}  // namespace tensorloupe
