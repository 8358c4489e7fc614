#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorloupe/dtype.h"
#include "tensorloupe/error.h"

struct CUstream_st;

// The one storage and layout beneath Matrix, Array, TensorWrap and the app.
namespace tensorloupe {

enum class Device : uint8_t { cpu, cuda };
// cuda if this build and this machine can use it. The first call starts CUDA.
Device best_device();

using CudaStream = CUstream_st*;  // cudaStream_t, without CUDA's headers. The CPU ignores it.

using Shape = std::vector<int64_t>;  // Outermost first.
using Index = std::vector<int64_t>;

enum class Order : uint8_t {
  row_major,
  column_major,
  dynamic,  // Only as a template argument of Matrix: one of the two, known at run time.
};

// Element `index` lies at offset + Σ index·strides. All in elements; strides may be zero or negative.
struct Layout {
  Shape shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;

  static Layout dense(const Shape& shape, Order order = Order::row_major);

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const;
  int64_t offset_of(const Index& index) const;

  bool is_dense(Order order) const;
  // Axes from the largest stride to the smallest.
  std::vector<int> axes_in_memory_order() const;
  // Column-major if the first axis moves fastest through memory, gaps or not.
  Order nearest_order() const;

  // An axis that is left out stays at index 0.
  Layout permuted(const std::vector<int>& axes) const;
  Layout transposed() const;
  // Empty if strides cannot express it.
  std::optional<Layout> reshaped(const Shape& new_shape) const;

  bool operator==(const Layout&) const = default;
};

// A block of memory on one device. Copies share it.
struct Storage {
  struct Source;

  std::shared_ptr<std::byte> memory;
  int64_t bytes = 0;
  Device device = Device::cpu;
  bool read_only = false;
  std::optional<CudaStream> stream = std::nullopt;  // If set, the library waits for it before touching the memory.
  std::shared_ptr<const Source> streamed_from =
      nullptr;  // In place of `memory`. Never in a tensor that the library gives.

  std::byte* data() const { return memory.get(); }
};

// Elements in memory. A handle, like a pointer: copies and views share the elements.
struct Tensor {
  Storage storage;
  DType dtype = DType::f32;
  Layout layout;

  Device device() const { return storage.device; }
  Tensor with_layout(Layout other) const { return {storage, dtype, std::move(other)}; }
};

// Not initialized.
Tensor make_tensor(Device device, DType dtype, const Shape& shape, Order order = Order::row_major);
// Over the caller's memory; `layout.offset` counts from `data`. `owner` is kept for as long as any view is.
Tensor external_tensor(Device device, void* data, DType dtype, const Layout& layout,
                       const std::shared_ptr<void>& owner = nullptr);

// By a NumPy expression such as "[2, ::-1].T". Fails for a reshape that would need a copy.
Tensor view_of(const Tensor& tensor, std::string_view expression);

// Between tensors of one shape, whatever their devices, layouts and types. They may overlap.
void copy_tensor(const Tensor& from, const Tensor& to);

}  // namespace tensorloupe
