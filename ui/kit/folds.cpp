#include "ui/kit/folds.h"

#include <algorithm>

#include "core/base/text.h"

namespace tensorloupe::ui {

void Folds::set_sizes(std::vector<size_t> sizes) {
  sizes_ = std::move(sizes);
  rows_.clear();
  for (size_t group = 0; group < sizes_.size(); ++group) {
    if (sizes_[group] != 1) rows_.push_back({group, std::nullopt});
    for (size_t member = 0; member < sizes_[group] && (sizes_[group] == 1 || is_open(group)); ++member)
      rows_.push_back({group, member});
  }
}

void Folds::set_open(size_t group, bool is_open) {
  if (is_open) open_.insert(group);
  if (!is_open) open_.erase(group);
  set_sizes(sizes_);
}

std::optional<size_t> Folds::place_of(const Row& row) const {
  const auto found = std::ranges::find(rows_, row);
  return found == rows_.end() ? std::nullopt : std::optional<size_t>(found - rows_.begin());
}

std::string Folds::marked(const Row& row, std::string_view text) const {
  if (sizes_[row.group] < 2) return std::string(text);
  return fmt("{} {}", row.member ? " " : is_open(row.group) ? "▾" : "▸", text);
}

}  // namespace tensorloupe::ui
