#pragma once

#include <cstdint>
#include <optional>

#include "core/tensor/dtype.h"
#include "core/tensor/element.h"
#include "core/tensor/layout.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

struct Statistics {
  int64_t finite() const { return count - nan - infinite; }
  void merge(const Statistics& other);

  int64_t count = 0;
  int64_t nan = 0;
  int64_t infinite = 0;
  int64_t zeros = 0;
  // The rest cover the finite values, and mean nothing if there are none. Complex values count as their magnitude.
  Element min;
  Element max;
  double mean = 0;
  double mean_rest = 0;  // What rounding took off it, which the deviation of a merged whole needs.
  double deviation = 0;  // Divides by n.
};

Statistics compute_statistics(const Tensor& tensor);

struct Search {
  enum class For : uint8_t { nan, infinity, value };
  For target = For::nan;
  Element value;
  int64_t from = 0;  // A position in row-major order.
};

// The first match in row-major order, starting at `search.from` and wrapping round.
std::optional<Index> find_element(const Tensor& tensor, Search search);

}  // namespace tensorloupe
