#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.h"

// Look-ups in lists of words, and in tables whose rows have a `name`.
namespace tensorloupe {

using Words = std::initializer_list<std::string_view>;

inline bool is_one_of(std::string_view word, Words words) { return std::ranges::find(words, word) != words.end(); }

// In any letter case. The words are in lower case.
inline bool mentions(std::string_view text, Words words) {
  const std::string lower = lower_case(text);
  return std::ranges::any_of(words, [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

template <class Table>
std::string list_names(const Table& table) {
  std::vector<std::string> names;
  names.reserve(std::size(table));
  for (const auto& row : table) names.emplace_back(row.name);
  return join(names, ", ");
}

template <class Table>
const auto& row_named(const Table& table, std::string_view name, std::string_view what) {
  const auto row = std::ranges::find_if(table, [&](const auto& candidate) { return candidate.name == name; });
  if (row == std::end(table)) fail("unknown {} {}; choose from {}", what, in_quotes(name), list_names(table));
  return *row;
}

}  // namespace tensorloupe
