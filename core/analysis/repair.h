#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/store/lazy_tensor.h"

// Edits, as in edits.h, that leave the bits of every element whose value they do not change.
namespace tensorloupe {

// The steps run in this order.
struct Repair {
  // Fails for numbers that make no sense.
  void check() const;
  std::string text() const;
  bool is_empty() const { return !replacement && factor == 1 && !bounds && rows.empty(); }

  std::optional<double> replacement;  // For NaN and infinities.
  double factor = 1;
  std::optional<std::pair<double, double>> bounds;
  std::vector<int64_t> rows;  // Get the mean of the other rows' finite values. Indices of the view's `axis`.
  int axis = 0;
};

LazyTensor repaired(const LazyTensor& tensor, const View& view, const Repair& repair);

struct RepairTarget {
  LazyTensor tensor;
  View view;
  Repair repair;
};
// For tensors of one storage. An element that several share is repaired once.
LazyStorage::Pointer repaired_together(std::span<const RepairTarget> targets);

struct RepairOutcome {
  RepairOutcome(const Tensor& before, const Tensor& after);

  int64_t changed;
  int64_t overflowed;  // Finite before, but not after.
  int64_t zeroed;
};

// "3, 5, 10:20", as Python would read each, among `count` rows. Sorted, and each once.
std::vector<int64_t> parse_rows(std::string_view text, int64_t count);
// The reverse.
std::string rows_text(const std::vector<int64_t>& rows);
// "LOW:HIGH", or "X" for -X:X.
std::pair<double, double> parse_bounds(std::string_view text);

}  // namespace tensorloupe
