#pragma once

#include <span>
#include <vector>

#include "core/compute/value_test.h"
#include "tensorloupe/tensor.h"

// Picking values out of a tensor of any type. Positions count in row-major order, and complex values give their
// magnitude.
namespace tensorloupe {

struct Slab;

// f32 if that holds every value of the type, else f64.
DType real_type_for(DType dtype);

// Decodes a block type on the host, where reading a block for each element is slow, unless the tensor is large.
Tensor quick_to_read(const Tensor& tensor);

std::vector<double> values_at(const Tensor& tensor, std::span<const int64_t> positions);
// Element [r, c] is the one at offset row_offsets[r] + column_offsets[c] of the storage.
Tensor take(const Tensor& tensor, std::span<const int64_t> row_offsets, std::span<const int64_t> column_offsets);
// Index i of the result's `axis` is order[i] of the tensor's.
Tensor reordered(const Tensor& tensor, int axis, std::span<const int64_t> order);
DType reordered_type(DType dtype);
// Sets `out` to one box of that.
void copy_reordered(const Tensor& tensor, int axis, std::span<const int64_t> order, const Slab& box, const Tensor& out);

// One box of the tensor, as row-major f32 on the device.
Tensor floats_of(const Tensor& tensor, const Slab& box, Device device);
inline float* floats_in(const Tensor& dense) {
  return reinterpret_cast<float*>(dense.storage.data()) + dense.layout.offset;
}

// Up to `most` positions among `count`, which meet no row or column twice for long.
std::vector<int64_t> scattered_positions(int64_t count, int64_t most);

// Row-major, in real_type_for its type, and with 0 for what is not finite.
Tensor scaled_copy(const Tensor& tensor, double factor);

struct Matches {
  int64_t count = 0;
  std::vector<int64_t> first_positions;
};
Matches find_matches(const Tensor& tensor, const ValueTest& test, size_t most_positions);

// Each row of a vector or matrix folded into a few numbers, in a way that roughly keeps lengths, angles and rank: a
// count sketch. Equal rows have equal sketches. Non-finite values count as 0.
struct RowSketch {
  static constexpr int64_t kWidest = 64;
  static constexpr int64_t kMostRows = int64_t{1} << 19;  // For callers to keep to: 256 MiB.

  explicit RowSketch(const Tensor& tensor);
  // The rows are the indices of any axis, and each has the same few of its values.
  RowSketch(const Tensor& tensor, int axis);
  std::span<const double> row(int64_t i) const { return std::span(values).subspan(i * width, width); }

  int64_t rows;
  int64_t width;
  std::vector<double> values;
};

}  // namespace tensorloupe
