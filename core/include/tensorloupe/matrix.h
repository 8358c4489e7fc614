#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensorloupe/arena.h"
#include "tensorloupe/array.h"
#include "tensorloupe/detail/host_vector.h"
#include "tensorloupe/detail/untyped_matrix.h"
#include "tensorloupe/initializer.h"
#include "tensorloupe/tensor_wrap.h"

namespace tensorloupe {

namespace detail {

template <class T, Order kOrder>
using MatrixWrap = TensorWrap<T, kOrder == Order::column_major ? int64_t{sizeof(T)} : kDynamic,
                              kOrder == Order::row_major ? int64_t{sizeof(T)} : kDynamic>;

}  // namespace detail

// What a kernel takes, by value: view(row, column), view.rows and view.columns. A static order has a static unit
// stride.
template <class T, Order kOrder = Order::dynamic>
struct MatrixView : detail::MatrixWrap<T, kOrder> {
  // To const elements, and to a dynamic order.
  template <class U, Order kOther>
    requires((std::same_as<U, T> || std::same_as<U, const T>) && (kOther == kOrder || kOther == Order::dynamic))
  TL_PORTABLE operator MatrixView<U, kOther>() const {
    return {detail::MatrixWrap<U, kOther>(static_cast<const detail::MatrixWrap<T, kOrder>&>(*this)), rows, columns};
  }

  int64_t rows;
  int64_t columns;
};

// Rows are fan-out and columns fan-in. It moves but does not copy: say alias() or clone(). As with a pointer, a const
// Matrix<T> can be written through, and a Matrix<const T> cannot. A stride of 0 means no gaps.
template <Scalar T, Order kOrder = Order::dynamic>
class Matrix : public detail::UntypedMatrix {
  static constexpr bool kWritable = !std::is_const_v<T>;
  static constexpr Order kUsualOrder = kOrder == Order::dynamic ? Order::row_major : kOrder;
  static constexpr Order kFlippedOrder = kOrder == Order::dynamic     ? Order::dynamic
                                         : kOrder == Order::row_major ? Order::column_major
                                                                      : Order::row_major;
  using Value = std::remove_const_t<T>;

 public:
  // 0×0, on the CPU.
  Matrix() : UntypedMatrix(kDTypeOf<T>, kUsualOrder) {}

  // Owned, and not initialized.
  Matrix(Device place, int64_t row_count, int64_t column_count, Order layout_order = kUsualOrder,
         int64_t leading_stride = 0)
      : Matrix(unplaced(row_count, column_count, layout_order, leading_stride)) {
    allocate(place);
  }
  Matrix(const Arena& arena, int64_t row_count, int64_t column_count, Order layout_order = kUsualOrder,
         int64_t leading_stride = 0)
      : Matrix(unplaced(row_count, column_count, layout_order, leading_stride)) {
    allocate(arena);
  }

  // Shares the memory of a rank-2 tensor of this type, whose elements adjoin along its rows or its columns.
  explicit Matrix(const Tensor& source) : UntypedMatrix(kDTypeOf<T>, source, fixed_order(), kWritable) {}

  // To a static order it is explicit, and fails for the wrong one, leaving `other` as it was.
  template <class U, Order kOther>
    requires((std::same_as<U, T> || std::same_as<U, Value>) &&
             (kOrder == Order::dynamic || kOther == Order::dynamic || kOther == kOrder))
  explicit(kOrder != Order::dynamic && kOther == Order::dynamic) Matrix(Matrix<U, kOther>&& other)
      : UntypedMatrix((checked_order(other.order(), fixed_order()), std::move(other))) {
    if (!kWritable) make_read_only();
  }

  // An alias, so that a function can take any matrix as a Matrix<const T> or one of dynamic order.
  template <class U, Order kOther>
    requires((std::same_as<U, T> || std::same_as<U, Value>) && (kOrder == Order::dynamic || kOther == kOrder) &&
             !std::same_as<Matrix<U, kOther>, Matrix>)
  Matrix(const Matrix<U, kOther>& other) : Matrix(other.alias()) {}

  // A shape without memory, for pack() or point_at().
  static Matrix unplaced(int64_t row_count, int64_t column_count, Order layout_order = kUsualOrder,
                         int64_t leading_stride = 0) {
    return Matrix(kDTypeOf<T>, row_count, column_count, checked_order(layout_order, fixed_order()), leading_stride);
  }

  // Over the caller's memory, which must outlive it and its slices.
  static Matrix external(Device place, T* memory, int64_t row_count, int64_t column_count,
                         Order layout_order = kUsualOrder, int64_t leading_stride = 0) {
    Matrix matrix = unplaced(row_count, column_count, layout_order);
    matrix.point_at(place, memory, leading_stride);
    return matrix;
  }

  // Lets go of its memory, and keeps its shape, its order and, unless told otherwise, its stride.
  void point_at(Device place, T* memory) { point_at(place, memory, stride()); }
  void point_at(Device place, T* memory, int64_t new_stride) {
    UntypedMatrix::point_at(place, memory, new_stride, kWritable);
  }

  // These share the memory, and keep it alive.
  Matrix slice(int64_t first_row, int64_t row_count, int64_t first_column, int64_t column_count) const {
    return Matrix(Adopt(), part(first_row, row_count, first_column, column_count));
  }
  Matrix slice_rows(int64_t first, int64_t count) const { return slice(first, count, 0, columns()); }
  Matrix slice_columns(int64_t first, int64_t count) const { return slice(0, rows(), first, count); }
  Matrix alias() const { return slice_rows(0, rows()); }
  Matrix<T, kFlippedOrder> transposed() const { return {typename Matrix<T, kFlippedOrder>::Adopt(), flipped()}; }

  // Owned and contiguous, in the same order.
  Matrix<Value, kOrder> clone(Device place) const {
    Matrix<Value, kOrder> copy(place, rows(), columns(), order());
    copy_tensor(tensor(), copy.tensor());
    return copy;
  }
  Matrix<Value, kOrder> clone() const { return clone(device()); }

  // These point into the matrix's device, and keep nothing alive.
  T* data() const { return static_cast<T*>(first_element()); }
  // [row, column] if row-major, else [column, row]. ptr(i) starts a line, and byte_stride(0) is the pitch in bytes.
  PitchedWrap<T, 2> pitched() const { return PitchedWrap<T, 2>(data(), pitch()); }
  MatrixView<T, kOrder> view() const {
    using Wrap = detail::MatrixWrap<T, kOrder>;
    if constexpr (kOrder == Order::dynamic) {
      const bool by_rows = order() == Order::row_major;
      constexpr int64_t kUnit = sizeof(T);
      return {Wrap(data(), by_rows ? pitch() : kUnit, by_rows ? kUnit : pitch()), rows(), columns()};
    } else {
      return {Wrap(data(), pitch()), rows(), columns()};
    }
  }

  // Sets every byte of every element, and none of the gaps.
  void memset(uint8_t value) const
    requires kWritable
  {
    set_bytes(value, std::nullopt);
  }
  // Only queues it, on the GPU.
  void memset_async(uint8_t value, CudaStream stream) const
    requires kWritable
  {
    set_bytes(value, stream);
  }

  template <class Generator>
  void initialize(const Initializer& initializer, Generator& generator) const
    requires kWritable
  {
    tensorloupe::initialize(tensor(), initializer, generator);
  }

  void initialize(const Initializer& initializer) const
    requires kWritable
  {
    tensorloupe::initialize(tensor(), initializer);
  }
  void fill(const Value& value) const
    requires kWritable
  {
    UntypedMatrix::fill(&value);
  }

  // Of the same shape, whatever its type, order and device.
  template <class U, Order kOther>
  void copy_from(const Matrix<U, kOther>& other) const
    requires kWritable
  {
    copy_tensor(other.tensor(), tensor());
  }

  // All in the matrix's own order, without gaps.
  std::vector<Value> to_vector() const {
    return detail::host_vector<Value>(size(), [&](void* host) { copy_tensor(tensor(), on_host(host, size())); });
  }
  void copy_to(std::span<Value> host) const { copy_tensor(tensor(), on_host(host.data(), std::ssize(host))); }
  void copy_from(std::span<const Value> host) const
    requires kWritable
  {
    copy_tensor(on_host(host.data(), std::ssize(host)), tensor());
  }

 private:
  template <Scalar, Order>
  friend class Matrix;

  struct Adopt {};
  Matrix(Adopt /*tag*/, UntypedMatrix&& other) : UntypedMatrix(std::move(other)) {}
  Matrix(DType dtype, int64_t row_count, int64_t column_count, Order layout_order, int64_t leading_stride)
      : UntypedMatrix(dtype, row_count, column_count, layout_order, leading_stride) {}

  static std::optional<Order> fixed_order() { return kOrder == Order::dynamic ? std::nullopt : std::optional(kOrder); }
  int64_t pitch() const { return stride() * static_cast<int64_t>(sizeof(T)); }
};

template <class T>
using RowMajorMatrix = Matrix<T, Order::row_major>;
template <class T>
using ColumnMajorMatrix = Matrix<T, Order::column_major>;

// Points at a Matrix of any type and order.
class MatrixPointer {
 public:
  template <class T, Order kOrder>
  MatrixPointer(Matrix<T, kOrder>* matrix) : matrix_(matrix) {}

 private:
  friend struct detail::Packer;
  detail::UntypedMatrix* matrix_;
};

// Moves the matrices into one allocation, back to back, each contiguous and aligned to its element. Those that had
// memory keep their values. The allocation lives for as long as any of them does.
void pack(const Arena& arena, const std::vector<MatrixPointer>& matrices);
// At the start of `buffer`, which grows if it must and never shrinks. What else it held is not kept.
void pack(Buffer<std::byte>& buffer, const std::vector<MatrixPointer>& matrices);

}  // namespace tensorloupe
