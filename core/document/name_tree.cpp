#include "core/document/name_tree.h"

#include "core/base/portable.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

constexpr size_t kSmallestGroup = 8;
constexpr int kDeepest = 12;

int64_t stored_elements(const NamedTensor& named) { return named.decoding ? 0 : named.tensor.layout.count(); }

class TreeBuilder {
 public:
  explicit TreeBuilder(std::span<const NamedTensor> tensors) : tensors_(tensors) {}

  void add_tensor(size_t index, size_t hidden, int depth) {
    rows.push_back(
        {tensors_[index].name.substr(hidden), depth, index, rows.size() + 1, stored_elements(tensors_[index])});
  }

  // The names from `first` to `end` share their first `hidden` characters.
  void add_range(size_t first, size_t end, size_t hidden, int depth) {
    while (first < end) {
      size_t length = prefix_length(first, hidden);
      const size_t group_end = end_of_group(first, end, length);
      // What every name begins with is better said once.
      const bool worth_a_row =
          group_end - first >= kSmallestGroup || (group_end - first == tensors_.size() && group_end > 2);
      if (length == 0 || !worth_a_row || depth == kDeepest) {
        add_tensor(first++, hidden, depth);
        continue;
      }
      // "model" and "layers" make one group if there is nothing else in "model".
      for (size_t more = 0; (more = prefix_length(first, length)) > 0 && end_of_group(first, end, more) == group_end;)
        length = more;
      const size_t row = rows.size();
      rows.push_back({group_label(tensors_[first].name, hidden, length), depth});
      add_range(first, group_end, length, depth + 1);
      rows[row].end = rows.size();
      for (; first < group_end; ++first)
        rows[row].elements = saturating_sum(rows[row].elements, stored_elements(tensors_[first]));
    }
  }

  std::vector<TreeRow> rows;

 private:
  // Up to and including the next dot; 0 if there is none.
  size_t prefix_length(size_t index, size_t from) const { return tensors_[index].name.find('.', from) + 1; }

  size_t end_of_group(size_t first, size_t end, size_t length) const {
    const std::string_view prefix = std::string_view(tensors_[first].name).substr(0, length);
    size_t next = first + 1;
    while (length > 0 && next < end && tensors_[next].name.starts_with(prefix)) ++next;
    return next;
  }

  // A bare number says little, so it keeps the word before it: "h.3".
  static std::string group_label(const std::string& name, size_t from, size_t length) {
    if (from > 1 && parse_integer(name.substr(from, length - 1 - from))) from = name.rfind('.', from - 2) + 1;
    return name.substr(from, length - 1 - from);
  }

  std::span<const NamedTensor> tensors_;
};

}  // namespace

std::vector<TreeRow> build_name_tree(std::span<const NamedTensor> tensors, std::string_view filter) {
  TreeBuilder builder(tensors);
  if (trimmed(filter).empty()) {
    builder.add_range(0, tensors.size(), 0, 0);
  } else {
    for (size_t i = 0; i < tensors.size(); ++i) {
      if (matches_filter(tensors[i].name, filter) ||
          (!tensors[i].label.empty() && matches_filter(tensors[i].name + " " + tensors[i].label, filter)))
        builder.add_tensor(i, 0, 0);
    }
  }
  return std::move(builder.rows);
}

}  // namespace tensorloupe
