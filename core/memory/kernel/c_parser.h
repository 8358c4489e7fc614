#pragma once

#include <map>
#include <optional>

#include "core/derive/expression_parser.h"
#include "core/memory/kernel/c_types.h"

namespace tensorloupe {

// C's expressions. Assignments are binary operators, and `i++` is `i += 1`. `a ? b : c` has the list (b, c) on its
// right. A cast is a call of the type, with the keyword "cast", or "pointer" if it has a star.
class CParser : protected ExpressionParser {
 protected:
  struct TypeName {
    std::string name;
    ArraySpace space = ArraySpace::unknown;
    bool is_kernel = false;
    bool is_pointer = false;
  };

  // Comments must be blanked out.
  explicit CParser(std::string_view text);

  Syntax prefixed() override;
  Syntax right_of(const Infix& infix) override;

  bool accept_word(std::string_view word);
  TextSpan expect(std::string_view sign);
  // From an opening bracket to its partner.
  void skip_brackets();
  // Takes nothing if there is none. A word that is no type of CUDA's counts as one if `allows_any`.
  std::optional<TypeName> type_name(bool allows_any);
  bool accept_stars();

  std::map<std::string, std::string, std::less<>> aliases_;  // Of types.

 private:
  std::string_view qualified_word();
  Syntax primary();
  Syntax cast_to(const TypeName& type, size_t first, Syntax operand) const;
  Syntax stepped(Syntax variable, TextSpan sign, size_t first) const;
};

bool is_assignment(const Syntax& syntax);

}  // namespace tensorloupe
