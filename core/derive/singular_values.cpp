#include "core/derive/singular_values.h"

#include <algorithm>
#include <cmath>

#include "core/base/progress.h"
#include "core/base/text.h"
#include "core/compute/lane_jobs.h"
#include "core/compute/memory.h"
#include "core/compute/picking.h"
#include "core/compute/products.h"
#include "core/compute/reflections.h"
#include "core/compute/statistics.h"
#include "core/derive/eigenvectors.h"

namespace tensorloupe {
namespace {

double* doubles_in(const Tensor& tensor) {
  return reinterpret_cast<double*>(tensor.storage.data()) + tensor.layout.offset;
}

Tensor turned(const Tensor& matrix) { return matrix.with_layout(matrix.layout.transposed()); }

// The power of two by which its largest value comes near 1.
int exponent_of(const Tensor& matrix) {
  const Shape& shape = matrix.layout.shape;
  if (is_complex(matrix.dtype)) fail("it is complex; take .real, .imag or abs() of it");
  if (std::ranges::min(shape) > kMostSingularValues)
    fail("both sides of {} are over the limit of {}", shape_text(shape), with_commas(kMostSingularValues));
  const Statistics statistics = compute_statistics(matrix);
  if (statistics.finite() < statistics.count) fail("it holds {}", statistics.nan > 0 ? "NaN" : "infinity");
  int exponent = 0;
  std::frexp(std::max(-statistics.min.value(), statistics.max.value()), &exponent);
  return std::clamp(-exponent, -1022, 1022);
}

class Tridiagonal {
 public:
  explicit Tridiagonal(const Tensor& matrix)
      : exponent(exponent_of(matrix)), size(std::ranges::min(matrix.layout.shape)) {
    Tensor tall = matrix.layout.shape[1] == size ? matrix : turned(matrix);
    const bool is_extreme = std::abs(exponent) > 400;
    if (is_extreme) tall = scaled_copy(tall, std::ldexp(1.0, exponent));
    gram = allocate_tensor(matrix.device(), DType::f64, {size, size});
    bands = allocate_tensor(matrix.device(), DType::f64, {2, size});
    zero(bands.storage);
    {
      const ProgressScope scope(0, 1, 4);
      multiply(turned(tall), tall, gram, is_extreme ? 1 : std::ldexp(1.0, 2 * exponent));
    }
    const ProgressScope scope(1, 3, 4);
    reduce();
  }

  int exponent;
  int64_t size;
  Tensor gram;   // Left holding the reflections.
  Tensor bands;  // The diagonal, and what is beside it.

 private:
  void reduce() const {
    constexpr int kPanel = Reflection::kPanel;
    const Backend& backend = backend_for(gram.device());
    const Tensor work = allocate_tensor(gram.device(), DType::f64, {(3 * kPanel + 3) * size + 2 * kPanel + 1});
    double* columns = doubles_in(work) + 3 * kPanel * size;
    backend.copy_bytes(reinterpret_cast<std::byte*>(columns), gram.storage.data(), memory_bytes(DType::f64, size));
    backend.copy_bytes(bands.storage.data(), gram.storage.data(), sizeof(double));
    for (int64_t column = 0; column + 1 < size; column += kPanel) {
      const ProgressScope scope(column, kPanel, size);
      report_progress(0, 1);
      backend.reflect({doubles_in(gram), size, column, 0, doubles_in(work), columns, columns + 2 * size,
                       doubles_in(bands), doubles_in(bands) + size},
                      static_cast<int>(std::min<int64_t>(kPanel, size - 1 - column)));
      const int64_t next = column + kPanel + 1;
      if (next >= size) break;
      const auto vectors = [&](int64_t first) {
        return work.with_layout({{2 * kPanel, size - next}, {size, 1}, first * size + next});
      };
      multiply(turned(vectors(0)), vectors(kPanel),
               gram.with_layout({{size - next, size - next}, {size, 1}, next * size + next}), -1, true);
    }
  }
};

}  // namespace

std::vector<double> singular_values(const Tensor& matrix) {
  if (matrix.layout.count() == 0) return {};
  const Tridiagonal reduced(matrix);
  const int64_t size = reduced.size;
  double largest = 0;
  for (const double entry : download_values(reduced.bands)) largest = std::max(largest, std::abs(entry));
  if (largest == 0) return std::vector<double>(size);
  const Device device = reduced.gram.device();
  const Tensor squares = allocate_tensor(device, DType::f64, {size});
  const double bound = std::ldexp(1.0, std::ilogb(3 * largest) + 1);
  backend_for(device).run(LaneJob{
      BisectionJob{doubles_in(reduced.bands), doubles_in(reduced.bands) + size, size, bound, doubles_in(squares)},
      divide_up(size, lanes_on(device)), size * size});
  std::vector<double> values = download_values(squares);
  const double floor = values.front() * kLeastResolved * kLeastResolved;
  for (double& value : values) value = value < floor ? 0 : std::ldexp(std::sqrt(value), -reduced.exponent);
  return values;
}

Tensor singular_vectors(const Tensor& matrix) {
  std::optional<ProgressScope> scope(std::in_place, 0, 1, 2);
  const Tridiagonal reduced(matrix);
  scope.reset();
  scope.emplace(1, 1, 2);
  const Tensor reflections = on_device(reduced.gram, Device::cpu);
  std::vector<double> bands = download_values(reduced.bands);
  Tensor vectors = allocate_tensor(Device::cpu, DType::f32, reflections.layout.shape);
  find_eigenvectors(doubles_in(reflections), std::span(bands).first(reduced.size), std::span(bands).last(reduced.size),
                    floats_in(vectors));
  return vectors;
}

}  // namespace tensorloupe
