#include "core/analysis/compare/token_errors.h"

#include <algorithm>
#include <cmath>

#include "core/compute/memory.h"
#include "core/compute/picking.h"
#include "core/compute/streaming.h"

namespace tensorloupe {
namespace {

double quartile_of(std::vector<float> values, int64_t quarters) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + (std::ssize(values) - 1) * quarters / 4;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// A port may compute in 16 bits and dump in 32.
DType precision_of(const Tensor& tensor) {
  constexpr size_t kManyValues = 32;
  if (tensor.dtype == DType::bf16 || tensor.dtype == DType::f16) return tensor.dtype;
  std::vector<double> values = values_at(tensor, scattered_positions(tensor.layout.count(), 256));
  std::erase_if(values, [](double value) { return !std::isfinite(value) || value == std::rint(value); });
  std::ranges::sort(values);
  values.erase(std::ranges::unique(values).begin(), values.end());
  for (const DType dtype : {DType::bf16, DType::f16}) {
    const auto fits = [&](double value) { return Element::nearest(dtype, value).value() == value; };
    if (values.size() >= kManyValues && std::ranges::all_of(values, fits)) return dtype;
  }
  return DType::f32;
}

}  // namespace

TokenErrors::TokenErrors(const Tensor& a, const Tensor& b) {
  constexpr int64_t kMostTokens = int64_t{1} << 22;
  const Shape& shape = a.layout.shape;
  const int64_t count = a.layout.count();
  if (count == 0) return;
  // Very short lines are taken together.
  int64_t length = shape.empty() ? 1 : shape.back();
  for (int axis = a.layout.rank() - 2;
       axis >= 0 && (length < (a.layout.rank() > 3 ? 64 : 8) || count / length > kMostTokens); --axis)
    length *= shape[axis];
  std::vector<double> errors(count / length);
  std::vector<double> sizes(count / length);
  for (const Slab& slab : slabs_of(Layout::dense(shape), int64_t{1} << 20, 0)) {
    const Tensor expected = floats_of(a, slab, Device::cpu);
    const Tensor found = floats_of(b, slab, Device::cpu);
    const float* xs = floats_in(expected);
    const float* ys = floats_in(found);
    const int64_t first = slab.whole_position(0, shape);
    for (int64_t i = 0, end = element_count(slab.shape); i < end;) {
      const int64_t token = (first + i) / length;
      for (const int64_t last = std::min(end, (token + 1) * length - first); i < last; ++i) {
        const double error = double{ys[i]} - xs[i];
        // A mask's values would drown the rest.
        if (!std::isfinite(error) || (xs[i] < -1e30F && ys[i] < -1e30F)) continue;
        errors[token] += error * error;
        sizes[token] += double{xs[i]} * xs[i];
      }
    }
  }
  std::vector<float> norms(sizes.size());
  std::ranges::transform(sizes, norms.begin(), [](double squares) { return static_cast<float>(std::sqrt(squares)); });
  // A token that is next to nothing, such as padding, may be wholly rounding.
  const double least = quartile_of(norms, 3) / 2;
  std::vector<float> counted;
  for (size_t token = 0; token < norms.size(); ++token) {
    absolute.push_back(static_cast<float>(std::sqrt(errors[token])));
    const double size = std::max<double>(norms[token], least);
    relative.push_back(absolute.back() == 0 ? 0 : size == 0 ? 1 : static_cast<float>(absolute.back() / size));
    if (norms[token] > 0 || absolute.back() > 0) counted.push_back(relative.back());
  }
  median = quartile_of(std::move(counted), 2);
  for (const DType dtype : {precision_of(a), precision_of(b)}) {
    if (dtype == DType::bf16 || precision == DType::f32) precision = dtype;
  }
}

}  // namespace tensorloupe
