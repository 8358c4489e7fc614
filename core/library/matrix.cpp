#include "tensorloupe/matrix.h"

#include <algorithm>
#include <set>

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/memory.h"

namespace tensorloupe {
namespace detail {
namespace {

const char* order_name(Order order) { return order == Order::row_major ? "row-major" : "column-major"; }

// `layout` with the strides that a matrix of this order has, if it can be one.
std::optional<Layout> as_matrix(const Layout& layout, Order order) {
  const int along = order == Order::row_major ? 1 : 0;
  const int across = 1 - along;
  Layout result = Layout::dense(layout.shape, order);
  if (layout.count() == 0) return result;
  result.offset = layout.offset;
  if (layout.shape[along] > 1 && layout.strides[along] != 1) return std::nullopt;
  if (layout.strides[across] >= layout.shape[along]) {
    result.strides[across] = layout.strides[across];
  } else if (layout.shape[across] > 1) {
    return std::nullopt;
  }
  return result;
}

void check_range(int64_t first, int64_t count, int64_t size, std::string_view noun) {
  if (first < 0 || count < 0 || first > size || count > size - first)
    fail("cannot take {} from {} on, out of {}", counted(count, noun), first, size);
}

}  // namespace

UntypedMatrix::UntypedMatrix(DType dtype, int64_t row_count, int64_t column_count, Order order, int64_t leading_stride)
    : tensor_{{}, dtype, pitched_layout({row_count, column_count}, order, leading_stride)}, order_(order) {}

UntypedMatrix::UntypedMatrix(DType dtype, const Tensor& source, std::optional<Order> order, bool writable)
    : tensor_(source), order_(Order::row_major) {
  check_tensor(source);
  const Layout& given = source.layout;
  if (source.dtype != dtype || given.rank() != 2) {
    fail("expected a matrix of {}, not {} {}", dtype_name(dtype), dtype_name(source.dtype), shape_text(given.shape));
  }
  if (writable && source.storage.read_only) fail("the tensor is read-only; use a Matrix of const elements");
  const bool prefers_columns = !as_matrix(given, Order::row_major) || given.strides[0] < given.strides[1];
  order_ =
      order.value_or(prefers_columns && as_matrix(given, Order::column_major) ? Order::column_major : Order::row_major);
  const std::optional<Layout> regular = as_matrix(given, order_);
  if (!regular) {
    fail("strides ({}) are not those of a {} matrix of shape {}; copy the tensor first", join(given.strides, ", "),
         order ? order_name(*order) : "row- or column-major", shape_text(given.shape));
  }
  tensor_.layout = *regular;
  tensor_.storage.read_only = !writable;
}

UntypedMatrix& UntypedMatrix::operator=(UntypedMatrix&& other) noexcept {
  if (this == &other) return *this;
  tensor_ = std::move(other.tensor_);
  order_ = other.order_;
  owns_memory_ = other.owns_memory_;
  arena_ = other.arena_;
  return *this;
}

Order UntypedMatrix::checked_order(Order order, std::optional<Order> fixed) {
  if (fixed && order != *fixed) fail("expected a {} matrix, but this one is {}", order_name(*fixed), order_name(order));
  return order;
}

Layout UntypedMatrix::layout() const { return is_blank() ? Layout::dense({0, 0}, order_) : tensor_.layout; }

Tensor UntypedMatrix::tensor() const {
  first_element();
  return tensor_.with_layout(layout());
}

void* UntypedMatrix::first_element() const {
  if (empty()) return nullptr;
  if (tensor_.storage.data() == nullptr)
    fail("the {}×{} matrix has no memory yet; pack it, or point it at some", rows(), columns());
  return tensor_.storage.data() + tensor_.layout.offset * element_size(tensor_.dtype);
}

Storage UntypedMatrix::new_storage(const Layout& for_layout) const {
  // The last line has its gap too, so that the memory is lines × pitch, as other libraries assume.
  const int across = order_ == Order::row_major ? 0 : 1;
  const int64_t bytes = for_layout.shape[across] * for_layout.strides[across] * element_size(tensor_.dtype);
  return arena_ ? arena_->allocate(bytes) : backend_for(device()).allocate_for_caller(bytes);
}

void UntypedMatrix::allocate(Device place) {
  tensor_.storage.device = place;
  tensor_.storage = new_storage(tensor_.layout);
  owns_memory_ = true;
}

void UntypedMatrix::allocate(const Arena& arena) {
  arena_ = arena;
  allocate(arena.device());
}

void UntypedMatrix::point_at(Device place, const void* memory, int64_t new_stride, bool writable) {
  Tensor target = external_tensor(place, const_cast<void*>(memory), tensor_.dtype,
                                  pitched_layout({rows(), columns()}, order_, new_stride));
  target.storage.read_only = !writable;
  // Pointing into its own memory must not free it.
  const auto distance = reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(tensor_.storage.data());
  if (place == device() && distance < static_cast<uintptr_t>(tensor_.storage.bytes)) {
    target.storage.memory = {tensor_.storage.memory, target.storage.data()};
    target.storage.stream = tensor_.storage.stream;
  }
  *this = UntypedMatrix(std::move(target), order_);
}

void UntypedMatrix::resize(int64_t new_rows, int64_t new_columns, int64_t new_stride) {
  if (!owns_memory_ && !is_blank()) {
    fail("cannot resize a {}×{} matrix that does not own its memory; clone it, or point it at other memory", rows(),
         columns());
  }
  const Layout new_layout = pitched_layout({new_rows, new_columns}, order_, new_stride);
  Tensor resized{new_storage(new_layout), tensor_.dtype, new_layout};
  zero(resized.storage);
  copy_common_corner(tensor(), resized);
  resized.storage.read_only = tensor_.storage.read_only;
  tensor_ = std::move(resized);
  owns_memory_ = true;
}

UntypedMatrix UntypedMatrix::part(int64_t first_row, int64_t row_count, int64_t first_column,
                                  int64_t column_count) const {
  check_range(first_row, row_count, rows(), "row");
  check_range(first_column, column_count, columns(), "column");
  const Tensor whole = tensor();
  return {whole.with_layout(sliced(sliced(whole.layout, 0, first_row, row_count), 1, first_column, column_count)),
          order_};
}

UntypedMatrix UntypedMatrix::flipped() const {
  return {tensor().with_layout(layout().transposed()),
          order_ == Order::row_major ? Order::column_major : Order::row_major};
}

void UntypedMatrix::fill(const void* value) const {
  fill_with(tensor(), Element::load(tensor_.dtype, static_cast<const std::byte*>(value)));
}

void UntypedMatrix::set_bytes(uint8_t value, std::optional<CudaStream> stream) const {
  if (empty()) return;
  const int element_bytes = element_size(tensor_.dtype);
  const int64_t line_count = is_contiguous() ? 1 : order_ == Order::row_major ? rows() : columns();
  const Lines lines{static_cast<std::byte*>(first_element()), size() / line_count * element_bytes, line_count,
                    stride() * element_bytes};
  if (stream != tensor_.storage.stream) wait_for_stream(tensor_.storage);
  backend_for(device()).set_bytes(lines, value, stream);
}

Tensor UntypedMatrix::on_host(const void* elements, int64_t count) const {
  if (count != size()) fail("a {}×{} matrix has {}, not {}", rows(), columns(), counted(size(), "element"), count);
  return external_tensor(Device::cpu, const_cast<void*>(elements), tensor_.dtype,
                         Layout::dense({rows(), columns()}, order_));
}

struct Packer {
  static void pack(const std::vector<MatrixPointer>& pointers, const std::function<Storage(int64_t)>& allocate);
};

void Packer::pack(const std::vector<MatrixPointer>& pointers, const std::function<Storage(int64_t)>& allocate) {
  std::vector<UntypedMatrix*> matrices(pointers.size());
  std::ranges::transform(pointers, matrices.begin(), &MatrixPointer::matrix_);
  const std::set<UntypedMatrix*> distinct(matrices.begin(), matrices.end());
  if (distinct.contains(nullptr) || distinct.size() != matrices.size())
    fail("the matrices to pack must be distinct, and not null");
  BackToBack packer;
  std::vector<Layout> places;
  places.reserve(matrices.size());
  for (const UntypedMatrix* matrix : matrices)
    places.push_back(packer.place(element_size(matrix->tensor_.dtype), matrix->layout().shape, matrix->order_));
  const Storage storage = allocate(packer.bytes());

  // One that is in a reused buffer already may lie where another is about to go.
  std::vector<std::optional<Tensor>> values(matrices.size());
  for (size_t i = 0; i < matrices.size(); ++i) {
    const Tensor& old = matrices[i]->tensor_;
    if (old.storage.data() == nullptr || (old.storage.data() == storage.data() && old.layout == places[i])) continue;
    values[i] = matrices[i]->tensor();
    if (!share_memory(*values[i], {storage, DType::u8, Layout::dense({storage.bytes})})) continue;
    values[i] = allocate_tensor(old.device(), old.dtype, places[i].shape, matrices[i]->order_);
    copy_tensor(old, *values[i]);
  }
  for (size_t i = 0; i < matrices.size(); ++i) {
    Tensor target{storage, matrices[i]->tensor_.dtype, places[i]};
    if (values[i]) copy_tensor(*values[i], target);
    target.storage.read_only = matrices[i]->tensor_.storage.read_only;
    *matrices[i] = UntypedMatrix(target, matrices[i]->order_);
  }
}

}  // namespace detail

void pack(const Arena& arena, const std::vector<MatrixPointer>& matrices) {
  detail::Packer::pack(matrices, [&](int64_t bytes) { return arena.allocate(bytes); });
}

void pack(Buffer<std::byte>& buffer, const std::vector<MatrixPointer>& matrices) {
  detail::Packer::pack(matrices, [&](int64_t bytes) {
    if (bytes > buffer.size()) buffer.resize_for_overwrite(bytes);
    return buffer.tensor().storage;
  });
}

}  // namespace tensorloupe
