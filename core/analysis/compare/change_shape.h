#pragma once

#include <optional>
#include <vector>

#include "core/compute/pair_sums.h"

// What the difference between two real tensors of one shape looks like.
namespace tensorloupe {

struct ChangedLines {
  int axis = 0;
  std::vector<int64_t> indices;
  double largest_elsewhere = 0;
};
// Along the first axis on which some stand far out from the rest.
std::optional<ChangedLines> changed_lines(const Tensor& a, const Tensor& b, const PairSums& sums);

// Whether the line along `axis` that holds the largest error is no worse than the tensor as a whole, by a sample. Then
// no line is misplaced or lost, which spares a large tensor the passes that would look for one.
bool is_evenly_changed(const Tensor& a, const Tensor& b, const PairSums& sums, int axis);

// Of two matrices: the rank of their difference, if it is low but for what rounding to bf16 adds.
std::optional<int> rank_of_change(const Tensor& a, const Tensor& b);

}  // namespace tensorloupe
