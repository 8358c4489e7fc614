#pragma once

#include <optional>
#include <vector>

#include "core/compute/pair_sums.h"
#include "core/store/lazy_tensor.h"

namespace tensorloupe {

// How to rearrange b so that its elements meet a's.
struct Alignment {
  bool is_plain() const { return axes.empty() && rows.empty(); }
  int64_t moved_rows() const;

  std::vector<int> axes;      // First b.permute(axes), unless this is empty.
  std::vector<int64_t> rows;  // Then row i of a is row rows[i] of that.
  // Set if the rows are in the order of rotary embeddings: within each head, b interleaves a's two halves, or the
  // other way round.
  int64_t heads = 0;
  bool b_interleaves = true;
};

struct Aligned {
  Alignment alignment;
  Tensor b;  // In a's shape and order.
  PairSums sums;
  bool may_be_permuted = false;  // A limit stopped the search for an order of the rows.
};

// The arrangement under which b follows a best, by the values alone. Empty if the shapes differ and none fits.
std::optional<Aligned> align(const Tensor& a, const Tensor& b, const Tolerance& tolerance);

// The share of b's variance that no scale and shift of a explains: 0 for a match, near 1 for unrelated values.
double unexplained_share(const PairSums& sums);

LazyTensor b_arranged_as_a(const LazyTensor& b, const Alignment& alignment);
LazyTensor a_arranged_as_b(const LazyTensor& a, const Alignment& alignment);

}  // namespace tensorloupe
