#pragma once

#include <cstdint>

#include <optional>

#include "tensorloupe/arena.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe::detail {

struct Packer;

// All of Matrix that does not depend on its template arguments.
class UntypedMatrix {
 public:
  UntypedMatrix(const UntypedMatrix&) = delete;
  UntypedMatrix& operator=(const UntypedMatrix&) = delete;

  ~UntypedMatrix() = default;

  int64_t rows() const { return is_blank() ? 0 : tensor_.layout.shape[0]; }
  int64_t columns() const { return is_blank() ? 0 : tensor_.layout.shape[1]; }
  int64_t size() const { return rows() * columns(); }
  bool empty() const { return size() == 0; }
  Order order() const { return order_; }
  // The leading dimension: elements from one row to the next if row-major, else from one column to the next.
  int64_t stride() const { return is_blank() ? 0 : tensor_.layout.strides[order_ == Order::row_major ? 0 : 1]; }
  Device device() const { return tensor_.device(); }
  bool is_contiguous() const { return is_blank() || tensor_.layout.is_dense(order_); }
  // False for slices, aliases, and packed or external memory.
  bool owns_memory() const { return owns_memory_; }

  // Shares the memory, and keeps it alive. Fails if the matrix is not placed yet.
  Tensor tensor() const;

  // Keeps the overlapping elements and zeroes the rest, in new memory: older slices stay with the old. A stride of 0
  // means no gaps.
  void resize(int64_t new_rows, int64_t new_columns, int64_t new_stride = 0);

 protected:
  UntypedMatrix(UntypedMatrix&&) noexcept = default;
  UntypedMatrix& operator=(UntypedMatrix&& other) noexcept;

  UntypedMatrix(DType dtype, Order order) : tensor_{{}, dtype, {}}, order_(order), owns_memory_(true) {}
  // Not placed.
  UntypedMatrix(DType dtype, int64_t row_count, int64_t column_count, Order order, int64_t leading_stride);
  UntypedMatrix(DType dtype, const Tensor& source, std::optional<Order> order, bool writable);

  static Order checked_order(Order order, std::optional<Order> fixed);

  void allocate(Device place);
  void allocate(const Arena& arena);
  void point_at(Device place, const void* memory, int64_t new_stride, bool writable);

  void make_read_only() { tensor_.storage.read_only = true; }

  void* first_element() const;
  UntypedMatrix part(int64_t first_row, int64_t row_count, int64_t first_column, int64_t column_count) const;
  UntypedMatrix flipped() const;
  void fill(const void* value) const;
  void set_bytes(uint8_t value, std::optional<CudaStream> stream) const;
  // Dense, in this matrix's order.
  Tensor on_host(const void* elements, int64_t count) const;

 private:
  friend struct Packer;

  UntypedMatrix(Tensor tensor, Order order) : tensor_(std::move(tensor)), order_(order) {}

  // Default-constructed or moved from: 0×0, with no layout to allocate.
  bool is_blank() const { return tensor_.layout.shape.empty(); }
  Layout layout() const;
  Storage new_storage(const Layout& for_layout) const;

  Tensor tensor_;
  Order order_;
  bool owns_memory_ = false;
  std::optional<Arena> arena_;
};

}  // namespace tensorloupe::detail
