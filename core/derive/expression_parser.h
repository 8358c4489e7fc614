#pragma once

#include <span>

#include "core/derive/syntax.h"

namespace tensorloupe {

struct Infix {
  enum class Joins : uint8_t { leftwards, rightwards, never };

  std::string_view sign;
  int binding;
  Joins joins = Joins::leftwards;
  std::string_view meaning = sign;
};

// What Python's expressions and C's have in common. Mistakes are FormulaErrors.
class ExpressionParser {
 public:
  virtual ~ExpressionParser() = default;

 protected:
  using enum Syntax::Kind;

  // Longer signs come first in `infixes`.
  ExpressionParser(std::string_view text, std::span<const Infix> infixes);

  // An operand, with what stands before and after it.
  virtual Syntax prefixed() = 0;
  virtual Syntax right_of(const Infix& infix);
  Syntax expression(int least_binding);

  std::string_view rest();
  std::string_view word_ahead(bool with_dots = false);
  TextSpan take(size_t length);
  bool accept(std::string_view sign);
  [[noreturn]] void refuse(const std::string& cause);
  void close(std::string_view bracket, TextSpan opening);
  // Up to the closing bracket. Returns whether there was a comma.
  bool items(std::string_view bracket, TextSpan opening, std::vector<Syntax>& parts,
             const std::function<Syntax()>& read);
  Syntax numeral();

  // It ends with the last thing taken.
  Syntax node(Syntax::Kind kind, std::string_view text, TextSpan word, size_t first,
              std::vector<Syntax> parts = {}) const;
  template <class... Parts>
  static std::vector<Syntax> listed(Parts&&... parts) {
    std::vector<Syntax> all;
    (all.push_back(std::forward<Parts>(parts)), ...);
    return all;
  }

  std::string_view text_;
  size_t at_ = 0;
  size_t end_ = 0;  // Of the last thing taken.
  int nesting_ = 0;

 private:
  std::span<const Infix> infixes_;
};

}  // namespace tensorloupe
