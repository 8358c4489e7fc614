#include "core/analysis/compare/value_maps.h"

#include <algorithm>
#include <cmath>

#include "core/compute/picking.h"
#include "core/tensor/element.h"

namespace tensorloupe {
namespace {

// The coarsest type that holds the results is taken for the one that they were computed in.
int mantissa_bits_of(std::span<const double> values) {
  for (const DType dtype : {DType::bf16, DType::f16}) {
    if (std::ranges::all_of(values, [&](double value) { return Element::nearest(dtype, value).value() == value; }))
      return info(dtype).encoding.mantissa_bits;
  }
  return info(DType::f32).encoding.mantissa_bits;
}

bool maps_to(ValueMap::Kind kind, std::span<const double> from, std::span<const double> to) {
  const int bits = mantissa_bits_of(to);
  const bool adds = kind == ValueMap::Kind::plus_one;
  // Libraries' exponentials differ in their last bits.
  const double slack = adds ? 0x1p-40 : 0x1p-21;
  return std::ranges::equal(from, to, [&](double x, double y) {
    const double due = adds ? x + 1 : -std::exp(x);
    return std::isfinite(due) &&
           std::abs(y - due) <= std::ldexp(0.5001, std::max(std::ilogb(due), -200) - bits) + slack * std::abs(due);
  });
}

}  // namespace

std::string ValueMap::text() const {
  if (kind == Kind::plus_one) return gives_b ? "shifted by 1" : "shifted by -1";
  return gives_b ? "−exp(A)" : "log(−A)";
}

std::optional<ValueMap> find_value_map(const Tensor& a, const Tensor& b) {
  constexpr int64_t kMostValues = int64_t{1} << 22;
  constexpr int64_t kFirstLook = 16;
  const int64_t count = a.layout.count();
  if (count > kMostValues || is_complex(a.dtype) || is_complex(b.dtype) ||
      info(value_type(a.dtype)).encoding.kind != Kind::floating)
    return std::nullopt;
  std::optional<ValueMap> found;
  for (const int64_t most : {kFirstLook, count}) {
    const std::vector<int64_t> positions = scattered_positions(count, most);
    const std::vector<double> ours = values_at(a, positions);
    const std::vector<double> theirs = values_at(b, positions);
    found.reset();
    for (const auto kind : {ValueMap::Kind::negative_exponential, ValueMap::Kind::plus_one}) {
      if (maps_to(kind, theirs, ours)) found = {kind, false};
      if (maps_to(kind, ours, theirs)) found = {kind, true};
    }
    if (!found) break;
  }
  return found;
}

}  // namespace tensorloupe
