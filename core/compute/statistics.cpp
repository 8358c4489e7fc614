#include "core/compute/statistics.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "core/compute/backend.h"
#include "core/compute/streaming.h"
#include "core/tensor/encoding.h"

namespace tensorloupe {

namespace {

// It holds every 64-bit integer, and the square of every f64.
using Wide = long double;

Wide exact_value(Element element) {
  const Encoding& type = info(element.dtype).encoding;
  if (type.kind == Kind::signed_integer) return static_cast<Wide>(sign_extended(element.bits, type.bits));
  return type.kind == Kind::unsigned_integer ? static_cast<Wide>(element.bits) : element.value();
}

int64_t distance_in_slabs(const Tensor& tensor, const Search& search) {
  const Shape& shape = tensor.layout.shape;
  const int64_t count = tensor.layout.count();
  int64_t nearest = count;
  for_each_slab(
      tensor,
      [&](const Slab& slab, const Tensor& loaded) {
        const auto positions = std::views::iota(int64_t{0}, loaded.layout.count());
        const auto start = std::ranges::partition_point(
            positions, [&](int64_t i) { return slab.whole_position(i, shape) < search.from; });
        const std::optional<Index> found =
            find_element(loaded, {search.target, search.value, static_cast<int64_t>(start - positions.begin())});
        return found ? (slab.whole_position(ravel(*found, slab.shape), shape) - search.from + count) % count : count;
      },
      [&](const Slab&, int64_t distance) { nearest = std::min(nearest, distance); });
  return nearest;
}

}  // namespace

void Statistics::merge(const Statistics& other) {
  const Wide ours = finite();
  const Wide theirs = other.finite();
  count += other.count;
  nan += other.nan;
  infinite += other.infinite;
  zeros += other.zeros;
  if (theirs == 0) return;
  if (ours == 0) std::tie(mean, mean_rest) = std::pair(other.mean, other.mean_rest);
  if (ours == 0 || exact_value(other.min) < exact_value(min)) min = other.min;
  if (ours == 0 || exact_value(other.max) > exact_value(max)) max = other.max;
  const Wide all = ours + theirs;
  const Wide between = (Wide{other.mean} - mean) + (Wide{other.mean_rest} - mean_rest);
  const Wide squares = ours * deviation * deviation + theirs * other.deviation * other.deviation +
                       between * between * ours * theirs / all;
  deviation = static_cast<double>(std::sqrt(squares / all));
  const Wide old_mean = mean;
  const Wide shift = mean_rest + between * theirs / all;
  mean = static_cast<double>(old_mean + shift);
  mean_rest = static_cast<double>(old_mean - mean + shift);
}

Statistics compute_statistics(const Tensor& tensor) {
  if (tensor.layout.count() == 0) return {};
  if (is_streamed(tensor.storage)) {
    Statistics total;
    for_each_slab(
        tensor, [](const Slab&, const Tensor& loaded) { return compute_statistics(loaded); },
        [&](const Slab&, const Statistics& part) { total.merge(part); });
    return total;
  }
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
  const int64_t distance = is_streamed(tensor.storage) ? distance_in_slabs(tensor, search)
                                                       : backend_for(tensor.device()).distance_to_match(tensor, search);
  if (distance >= count) return std::nullopt;
  return unravel((search.from + distance) % count, tensor.layout.shape);
}

}  // namespace tensorloupe
