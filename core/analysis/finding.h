#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorloupe/tensor.h"

namespace tensorloupe {

enum class Fault : uint8_t {
  nan,
  inf,
  all_zero,
  constant,
  dead_rows,
  dead_columns,
  outlier_rows,
  outlier_columns,
  f16_overflow,
  duplicate,
  empty,
  config_mismatch,
  index_mismatch,
  implausible,
  not_checked
};
enum class Severity : uint8_t { error, warning, note };

std::string_view fault_name(Fault fault);
std::string_view severity_name(Severity severity);

struct Finding {
  static constexpr size_t kMostCells = 1000;

  // Makes it a finding about these: about the one, or else about the model.
  void concern(std::vector<size_t> all);
  // The one to show. Empty if it concerns none.
  std::optional<size_t> first_tensor() const { return tensors.empty() ? tensor : tensors.front(); }

  Fault kind;
  Severity severity;
  std::string message;
  int64_t count = 0;           // Of the cells or lines.
  std::vector<Index> cells;    // The first of them.
  std::vector<int64_t> lines;  // All of them, as indices of `axis`.
  int axis = 0;
  std::optional<double> healthy_peak;  // For a spike: the largest magnitude in the other rows.
  std::optional<int64_t> slice;        // If set, cells and lines are those of this matrix of a stack.
  std::optional<size_t> same_as;
  std::optional<size_t> tensor;  // Empty for a finding about the whole model.
  std::vector<size_t> tensors;   // If it stands for several.
};

// "3", "3 and 5", or "3, 5, 8 and 20 more". Three or more in a row are written as 3–9.
std::string list_text(const std::vector<int64_t>& numbers);
std::string and_list(std::span<const std::string> items);
std::string as_sentence(std::string clause);
std::string index_text(const Index& index);  // [3, 5]

}  // namespace tensorloupe
