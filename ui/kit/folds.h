#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tensorloupe::ui {

// The rows of a list of groups. A group of one is just its member; a larger one is a heading that folds.
class Folds {
 public:
  struct Row {
    bool operator==(const Row&) const = default;

    size_t group;
    std::optional<size_t> member;  // Empty for a heading.
  };

  // Groups that were open stay so.
  void set_sizes(std::vector<size_t> sizes);
  void set_open(size_t group, bool is_open);
  bool is_open(size_t group) const { return open_.contains(group); }
  const std::vector<Row>& rows() const { return rows_; }
  std::optional<size_t> place_of(const Row& row) const;
  // With the arrow of a heading, or the indent of its members.
  std::string marked(const Row& row, std::string_view text) const;

 private:
  std::vector<size_t> sizes_;
  std::set<size_t> open_;
  std::vector<Row> rows_;
};

}  // namespace tensorloupe::ui
