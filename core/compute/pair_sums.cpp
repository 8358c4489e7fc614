#include "core/compute/pair_sums.h"

#include <algorithm>
#include <limits>

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/complex.h"
#include "core/compute/memory.h"
#include "core/compute/pair_walk.h"
#include "core/compute/quantized.h"
#include "core/compute/streaming.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

// With one more axis, over the two halves of each element.
Tensor in_halves(Tensor tensor, DType half) {
  tensor.dtype = half;
  tensor.layout = part_layout(tensor.layout, ComplexPart::real);
  tensor.layout.shape.push_back(2);
  tensor.layout.strides.push_back(1);
  return tensor;
}

Tensor as_complex_parts(const Tensor& tensor) {
  if (is_complex(tensor.dtype)) return in_halves(tensor, part_type(tensor.dtype));
  const Tensor widened = allocate_tensor(tensor.device(), DType::c128, tensor.layout.shape);
  cast_elements(tensor, widened);
  return in_halves(widened, DType::f64);
}

PairSums sum_real_pair(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  PairWalk walk{IndexedWalk(a.layout), Walk::in_index_order(b.layout.permuted(a.layout.axes_in_memory_order())),
                tolerance, 1};
  const Backend& backend = backend_for(a.device());
  const PairSums plain = backend.sum_pair(a, b, walk);
  int exponent = 0;
  std::frexp(plain.peak, &exponent);
  constexpr int kSafeExponent = 200;
  if (std::abs(exponent) < kSafeExponent) return plain;
  walk.scale = std::ldexp(1.0, -std::clamp(exponent, -1000, 1000));
  return backend.sum_pair(a, b, walk);
}

PairSums by_whole_elements(PairSums halves) {
  for (int64_t* position : {&halves.worst, &halves.first_nonfinite}) {
    if (*position != PairSums::kNowhere) *position /= 2;
  }
  return halves;
}

PairSums rescaled(PairSums sums, double scale) {
  const double factor = scale / std::exchange(sums.scale, scale);
  for (double* sum : {&sums.sum_a, &sums.sum_d}) *sum *= factor;
  for (double* sum : {&sums.aa, &sums.bb, &sums.ad, &sums.dd}) *sum = *sum * factor * factor;
  return sums;
}

PairSums sum_pair_in_slabs(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  const Tensor& leader = is_streamed(a.storage) ? a : b;
  // If the two lie across each other, each slab of one costs a pass over the other, so they had better be few.
  const bool are_alike =
      dense_like(a.layout) == dense_like(b.layout) || !is_streamed(a.storage) || !is_streamed(b.storage);
  const std::vector<Slab> slabs =
      slabs_of(leader.layout, slab_elements(leader) * (are_alike || leader.device() != Device::cpu ? 1 : 8),
               skippable_elements(leader));
  PairSums total;
  for_each_piece(leader.device(), std::ssize(slabs), [&](int64_t piece, Device device) -> Sequel {
    const Slab& slab = slabs[piece];
    const PairSums part = sum_pair(slab_in_memory(a, slab, device), slab_in_memory(b, slab, device), tolerance);
    return [&, part] { merge_slab(total, part, slab, a.layout.shape); };
  });
  return total;
}

bool is_wide_integer(DType dtype) { return dtype == DType::i64 || dtype == DType::u64; }

// Its 64 bits of mantissa hold any integer.
long double wide_value_at(DType dtype, const std::byte* memory) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  const Element element = Element::load(dtype, memory);
  if (dtype == DType::u64) return static_cast<long double>(element.bits);
  return dtype == DType::i64 ? static_cast<long double>(static_cast<int64_t>(element.bits)) : element.value();
}

// f64 cannot tell all integers beyond 2⁵³ apart, so this goes through the differences again, on the host.
PairSums with_exact_differences(PairSums sums, const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  const auto on_host = [](const Tensor& tensor) {
    return dense_copy(on_device(is_block_type(tensor.dtype) ? decoded(tensor) : tensor, Device::cpu));
  };
  const Tensor from_a = on_host(a);
  const Tensor from_b = on_host(b);
  sums.differing = sums.beyond_tolerance = sums.nonfinite;
  sums.worst = PairSums::kNowhere;
  sums.largest_error = sums.sum_d = sums.ad = sums.dd = 0;
  for (int64_t i = 0; i < a.layout.count(); ++i) {
    const long double x = wide_value_at(from_a.dtype, from_a.storage.data() + i * element_size(from_a.dtype));
    const long double d = wide_value_at(from_b.dtype, from_b.storage.data() + i * element_size(from_b.dtype)) - x;
    if (d == 0 || !std::isfinite(d)) continue;
    ++sums.differing;
    sums.beyond_tolerance += std::abs(d) > tolerance.absolute + tolerance.relative * std::abs(x) ? 1 : 0;
    sums.note_error(static_cast<double>(std::abs(d)), i);
    const auto scaled = static_cast<double>(d * sums.scale);
    sums.sum_d += scaled;
    sums.ad += static_cast<double>(x * sums.scale) * scaled;
    sums.dd += scaled * scaled;
  }
  return sums;
}

}  // namespace

void merge_slab(PairSums& total, PairSums part, const Slab& slab, const Shape& shape) {
  for (int64_t* position : {&part.worst, &part.first_nonfinite}) {
    if (*position != PairSums::kNowhere) *position = slab.whole_position(*position, shape);
  }
  const double scale = part.peak > total.peak ? part.scale : total.scale;
  total = rescaled(total, scale);
  total.merge(rescaled(part, scale));
}

double PairSums::cosine() const {
  return dd == 0 ? 1 : std::clamp((aa + ad) / std::sqrt(aa) / std::sqrt(bb), -1.0, 1.0);
}

PairSums sum_pair(const Tensor& a, const Tensor& b, const Tolerance& tolerance) {
  if (a.layout.shape != b.layout.shape)
    fail("cannot compare shape {} with {}", shape_text(a.layout.shape), shape_text(b.layout.shape));
  if (a.layout.count() == 0) return {};
  if (is_streamed(a.storage) || is_streamed(b.storage)) return sum_pair_in_slabs(a, b, tolerance);
  if (a.device() != b.device()) return sum_pair(on_device(a, Device::cpu), on_device(b, Device::cpu), tolerance);
  if (is_complex(a.dtype) || is_complex(b.dtype))
    return by_whole_elements(sum_real_pair(as_complex_parts(a), as_complex_parts(b), tolerance));
  const PairSums sums = sum_real_pair(a, b, tolerance);
  const bool is_beyond_f64 = sums.peak >= 0x1p53 && (is_wide_integer(a.dtype) || is_wide_integer(b.dtype));
  return is_beyond_f64 ? with_exact_differences(sums, a, b, tolerance) : sums;
}

}  // namespace tensorloupe
