#include "core/analysis/finding.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"

namespace tensorloupe {

std::string_view fault_name(Fault fault) {
  constexpr std::array kNames{"nan",
                              "inf",
                              "all_zero",
                              "constant",
                              "dead_rows",
                              "dead_columns",
                              "outlier_rows",
                              "outlier_columns",
                              "f16_overflow",
                              "duplicate",
                              "empty",
                              "config_mismatch",
                              "index_mismatch",
                              "implausible",
                              "not_checked"};
  return kNames.at(static_cast<size_t>(fault));
}

std::string_view severity_name(Severity severity) {
  return std::array{"error", "warning", "note"}.at(static_cast<size_t>(severity));
}

std::string list_text(const std::vector<int64_t>& numbers) {
  constexpr size_t kMostItems = 6;
  std::vector<std::string> items;
  size_t next = 0;
  while (next < numbers.size() && items.size() < kMostItems) {
    size_t end = next + 1;
    while (end < numbers.size() && numbers[end] == numbers[end - 1] + 1) ++end;
    const bool is_run = end - next >= 3;
    items.push_back(is_run ? fmt("{}–{}", numbers[next], numbers[end - 1]) : std::to_string(numbers[next]));
    next = is_run ? end : next + 1;
  }
  if (next < numbers.size()) items.push_back(with_commas(static_cast<int64_t>(numbers.size() - next)) + " more");
  return and_list(items);
}

std::string and_list(std::span<const std::string> items) {
  if (items.size() < 2) return join(items, "");
  return fmt("{} and {}", join(std::span(items).first(items.size() - 1), ", "), items.back());
}

void Finding::concern(std::vector<size_t> all) {
  count = std::ssize(all);
  tensor = all.size() == 1 ? std::optional(all.front()) : std::nullopt;
  if (all.size() > 1) tensors = std::move(all);
}

std::string as_sentence(std::string clause) {
  // A file's name may come first.
  const std::string_view word = std::string_view(clause).substr(0, clause.find(' '));
  if (!word.empty() && std::ranges::all_of(word, [](char c) { return c >= 'a' && c <= 'z'; }))
    clause.front() -= 'a' - 'A';
  return clause + ".";
}

std::string index_text(const Index& index) { return fmt("[{}]", join(index, ", ")); }

}  // namespace tensorloupe
