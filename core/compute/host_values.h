#pragma once

#include <type_traits>

#include "core/compute/cpu/parallel.h"
#include "core/compute/memory.h"

// For plain loops over row-major tensors on the host.
namespace tensorloupe {

// The elements of a tensor of any real type, converted once.
template <class Value>
class HostValues {
 public:
  explicit HostValues(const Tensor& tensor) : values_(tensor), size_(tensor.layout.count()) {
    constexpr DType kType = std::is_same_v<Value, float>    ? DType::f32
                            : std::is_same_v<Value, double> ? DType::f64
                                                            : DType::i64;
    if (tensor.dtype == kType) return;
    values_ = allocate_tensor(Device::cpu, kType, tensor.layout.shape);
    cast_elements(tensor, values_);
  }

  int64_t size() const { return size_; }
  Value operator[](int64_t i) const { return reinterpret_cast<const Value*>(values_.storage.data())[i]; }

 private:
  Tensor values_;
  int64_t size_;
};

// Sets element i of an f32 tensor to value(i), on all cores.
template <class Function>
void write_each(const Tensor& output, const Function& value) {
  auto* values = reinterpret_cast<float*>(output.storage.data());
  cpu::parallel_for(output.layout.count(), cpu::kGrain, [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) values[i] = value(i);
  });
}

// Likewise with value(row, column). The rows are all axes but the last.
template <class Function>
void write_rows(const Tensor& output, const Function& value) {
  if (output.layout.count() == 0) return;
  auto* values = reinterpret_cast<float*>(output.storage.data());
  const int64_t columns = output.layout.shape.back();
  cpu::parallel_for(output.layout.count() / columns, cpu::kGrain / columns + 1, [&](int64_t first, int64_t end) {
    for (int64_t row = first; row < end; ++row) {
      for (int64_t column = 0; column < columns; ++column) values[row * columns + column] = value(row, column);
    }
  });
}

}  // namespace tensorloupe
