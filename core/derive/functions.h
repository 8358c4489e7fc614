#pragma once

#include <functional>

#include "core/derive/syntax.h"
#include "core/derive/term.h"

namespace tensorloupe {

using Evaluate = std::function<Term(const Syntax&)>;

struct FormulaFunction {
  std::string_view name;
  std::string_view parameters;  // Between commas. Those with = may be left out, and one with * takes the rest.
  std::string_view description;
};
std::vector<FormulaFunction> all_formula_functions();

// `x.sum(1)` is `sum(x, 1)`.
Term call_function(const Syntax& call, const Evaluate& evaluate);

int64_t whole_number(const Syntax& syntax, const Evaluate& evaluate);
bool is_none(const Syntax& syntax);

}  // namespace tensorloupe
