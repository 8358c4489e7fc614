#pragma once

#include <functional>
#include <string>

#include "core/formats/cursor.h"

// Stepping through JSON text without building a tree.
namespace tensorloupe {

// The text of a token from Cursor::take_scalar.
std::string unquoted(std::string_view token);
// Calls visit(key) with the cursor at each value of the object whose brace was just taken, until it returns true.
bool any_member(Cursor& cursor, const std::function<bool(const std::string&)>& visit);
// Only matches brackets.
void skip_value(Cursor& cursor);

}  // namespace tensorloupe
