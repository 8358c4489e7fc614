#include "core/compute/statistics.h"

#include <algorithm>
#include <cmath>

#include "core/compute/backend.h"

namespace tensorloupe {

Statistics compute_statistics(const Tensor& tensor) {
  if (tensor.layout.count() == 0) return {};
  const Backend& backend = backend_for(tensor.device());
  const Statistics plain = backend.statistics(tensor, 1);
  if (part_type(tensor.dtype) != DType::f64 || plain.finite() == 0) return plain;
  int exponent = 0;
  std::frexp(std::max(-plain.min.value(), plain.max.value()), &exponent);
  // Beyond this the squares overflow or vanish, so read again with the values scaled.
  constexpr int kSafeExponent = 400;
  if (std::abs(exponent) < kSafeExponent) return plain;
  return backend.statistics(tensor, std::ldexp(1.0, -std::clamp(exponent, -1000, 1000)));
}

std::optional<Index> find_element(const Tensor& tensor, Search search) {
  const int64_t count = tensor.layout.count();
  if (count == 0) return std::nullopt;
  search.from %= count;
  const int64_t distance = backend_for(tensor.device()).distance_to_match(tensor, search);
  if (distance >= count) return std::nullopt;
  return unravel((search.from + distance) % count, tensor.layout.shape);
}

}  // namespace tensorloupe
