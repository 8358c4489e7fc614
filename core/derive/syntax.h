#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensorloupe/error.h"

// The grammar of formulas: Python's expressions, without statements, lambdas or comprehensions. Kernels' indices are
// parsed into the same trees.
namespace tensorloupe {

inline constexpr size_t kLongestFormula = 16'384;
inline constexpr int kDeepestFormula = 200;

// Bytes of the formula.
struct TextSpan {
  size_t first = 0;
  size_t end = 0;
};

class FormulaError : public Error {
 public:
  FormulaError(const std::string& cause, TextSpan place) : Error(cause), span(place) {}
  // The cause, after its line's number if there are several.
  std::string with_line() const;
  // Two printable lines: the formula's line, and marks under the place.
  std::string excerpt() const;

  TextSpan span;
  std::shared_ptr<const std::string> formula;
};

// Runs `work`, giving any FormulaError its formula.
template <class Work>
auto about_formula(std::string_view formula, const Work& work) {
  try {
    return work();
  } catch (FormulaError& error) {
    error.formula = std::make_shared<const std::string>(formula);
    throw;
  }
}

struct Syntax {
  enum class Kind : uint8_t {
    number,
    string,
    name,
    unary,
    binary,
    call,       // `text` names the function. A method has its object as the first part.
    attribute,  // Of the one part.
    subscript,  // Of the first part, by the others.
    slice,      // Its three parts may be `omitted`.
    list,
    omitted,
  };

  bool is(Kind other, std::string_view spelling) const { return kind == other && text == spelling; }

  Kind kind = Kind::omitted;
  std::string text;
  TextSpan span;
  std::vector<Syntax> parts;
  TextSpan word;        // Of `text`.
  std::string keyword;  // Of an argument that has one.
  int depth = 1;
};

// Names may hold dots, so `is_name` says where one ends.
Syntax parse_formula(std::string_view formula, const std::function<bool(std::string_view)>& is_name);

bool is_name_character(char character);
int64_t line_number(std::string_view text, size_t place);
// As a string that reads back the same.
std::string formula_string(std::string_view text);

}  // namespace tensorloupe
