#pragma once

#include <string>
#include <vector>

#include "core/derive/syntax.h"

// What can be told of C without parsing it, for statements that the parser has to pass over.
namespace tensorloupe {

// Without comments, and with numbers for strings and characters. Every other byte keeps its place. A #define gets a
// semicolon, so that it ends like a statement.
std::string plain_c(std::string_view source);

// Of the statement, function or #if that begins at `first`.
size_t statement_end(std::string_view text, size_t first);

struct NameUse {
  std::string_view name;
  TextSpan span;  // With its subscripts.
  bool has_subscript;
  bool may_change;
};
std::vector<NameUse> names_used(std::string_view text, TextSpan part);

}  // namespace tensorloupe
