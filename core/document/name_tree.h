#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/formats/tensor_file.h"

namespace tensorloupe {

// A tensor, or a group of tensors whose names begin alike. A group's members follow it.
struct TreeRow {
  std::string label;
  int depth = 0;
  std::optional<size_t> tensor;
  size_t end = 0;  // The row after this one's members.
  int64_t elements = 0;
};

// Groups by the dots in the names, except where that would only hide a handful. With a filter, a flat list of matches.
std::vector<TreeRow> build_name_tree(std::span<const NamedTensor> tensors, std::string_view filter);

}  // namespace tensorloupe
