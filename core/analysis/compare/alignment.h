#pragma once

#include <optional>
#include <vector>

#include "core/compute/pair_sums.h"
#include "core/store/lazy_tensor.h"

namespace tensorloupe {

// How to rearrange b so that its elements meet a's: a view, and then an order of one axis.
struct Alignment {
  enum class Reshaping : uint8_t { none, plain, b_is_column_major, a_is_column_major };
  struct Views {
    View to_a;
    View to_b;
  };
  struct Types {
    DType a;
    DType b;
  };

  static Alignment turning(const Shape& b, std::vector<int> axes, std::vector<int> flips);
  static Alignment reshaping(const Shape& a, const Shape& b, Reshaping how);

  bool is_plain() const { return !mislabelled && !views && order.empty(); }
  int64_t moved() const;
  Index index_in_b(Index in_a) const;

  std::optional<Types> mislabelled;  // The bytes are the same.
  std::optional<Views> views;        // Those that the next three come to.
  Reshaping reshape = Reshaping::none;
  std::vector<int> axes;   // b.permute(axes), unless this is empty.
  std::vector<int> flips;  // Of a's axes.
  int axis = 0;
  std::vector<int64_t> order;  // Index i of a's `axis` is order[i] of the view's.
  // Set if that is the order of rotary embeddings: within each head, b interleaves a's two halves, or the other way
  // round.
  int64_t heads = 0;
  bool b_interleaves = true;
};

struct Aligned {
  Alignment alignment;
  Tensor b;  // In a's shape and order.
  PairSums sums;
  bool may_be_permuted = false;  // A limit stopped the search for an order.
};

// The arrangement under which b follows a best, by the values alone. `plain` is their sums, if they have one shape.
// Empty if they have not, and none fits.
std::optional<Aligned> align(const Tensor& a, const Tensor& b, const std::optional<PairSums>& plain,
                             const Tolerance& tolerance);

// The share of b's variance that no scale and shift of a explains: 0 for a match, near 1 for unrelated values.
double unexplained_share(const PairSums& sums);
// Then a is the same in any order.
bool is_constant(const PairSums& sums);

Tensor b_arranged_as_a(const Tensor& b, const Alignment& alignment);
Tensor a_arranged_as_b(const Tensor& a, const Alignment& alignment);
LazyTensor b_arranged_as_a(const LazyTensor& b, const Alignment& alignment);
LazyTensor a_arranged_as_b(const LazyTensor& a, const Alignment& alignment);

}  // namespace tensorloupe
