#include <algorithm>

#include "core/base/text.h"
#include "core/compute/backend.h"
#include "core/compute/memory.h"
#include "tensorloupe/detail/untyped_array.h"

namespace tensorloupe::detail {
namespace {

std::span<const std::byte> bytes_at(const void* value, int64_t size) {
  return {static_cast<const std::byte*>(value), static_cast<size_t>(size)};
}

}  // namespace

UntypedArray::UntypedArray(Device device, ElementType type, int rank)
    : storage_{nullptr, 0, device}, type_(type), rank_(rank) {}

UntypedArray::UntypedArray(const UntypedArray& other, Device device) : UntypedArray(device, other.type_, other.rank_) {
  reset(other.sizes());
  copy_tensor(other.tensor(), tensor());
}

void UntypedArray::swap(UntypedArray& other) noexcept {
  std::swap(storage_, other.storage_);
  sizes_.swap(other.sizes_);
}

int64_t UntypedArray::size(int axis) const {
  if (axis < 0 || axis >= rank_) fail("an array of rank {} has no axis {}", rank_, axis);
  return sizes_.empty() ? 0 : sizes_[axis];
}

int64_t UntypedArray::count() const { return sizes_.empty() ? 0 : element_count(sizes_); }

Layout UntypedArray::layout_for(const Shape& sizes) const {
  if (type_.lanes == 0) return Layout::dense(sizes, Order::column_major);
  Shape lanes_first = sizes;
  lanes_first.insert(lanes_first.begin(), type_.lanes);
  Layout layout = Layout::dense(lanes_first, Order::column_major);
  std::ranges::rotate(layout.shape, layout.shape.begin() + 1);
  std::ranges::rotate(layout.strides, layout.strides.begin() + 1);
  return layout;
}

Tensor UntypedArray::tensor() const { return {storage_, type_.dtype, layout_for(sizes())}; }

Tensor UntypedArray::slowest_axis_first() const {
  Shape shape = sizes();
  std::ranges::reverse(shape);
  if (type_.lanes > 0) shape.push_back(type_.lanes);
  return {storage_, type_.dtype, Layout::dense(shape)};
}

Tensor UntypedArray::external(Device device, const void* elements, int64_t count) const {
  if (count != this->count()) fail("the array has {}, not {}", counted(this->count(), "element"), with_commas(count));
  return external_tensor(device, const_cast<void*>(elements), type_.dtype, layout_for(sizes()));
}

void UntypedArray::reset(const Shape& sizes) {
  const int64_t bytes = layout_for(sizes).count() * element_size(type_.dtype);
  if (bytes > storage_.bytes) storage_ = backend_for(device()).allocate_for_caller(bytes);
  sizes_ = sizes;
}

void UntypedArray::reserve(int64_t count) {
  if (count <= capacity()) return;
  UntypedArray larger(device(), type_, rank_);
  larger.reset({count});
  larger.sizes_ = sizes_;
  copy_tensor(tensor(), larger.tensor());
  swap(larger);
}

Tensor UntypedArray::line(int64_t first, int64_t count) const {
  return {storage_, type_.dtype, sliced(layout_for({first + count}), 0, first, count)};
}

void UntypedArray::resize(const Shape& sizes, const void* value) {
  // With only the slowest axis changing, the elements that stay are where they belong already.
  const int64_t new_count = element_count(sizes);
  const int64_t old_count = count();
  const bool stay_put = old_count == 0 || new_count == 0 || std::equal(sizes.begin(), sizes.end() - 1, sizes_.begin());
  if (stay_put && new_count <= capacity()) {
    if (new_count > old_count) fill_with(line(old_count, new_count - old_count), bytes_at(value, type_.size));
    sizes_ = sizes;
    return;
  }
  UntypedArray resized(device(), type_, rank_);
  resized.reset(sizes);
  resized.fill(value);
  copy_common_corner(tensor(), resized.tensor());
  swap(resized);
}

void UntypedArray::fill(const void* value) const { fill_with(tensor(), bytes_at(value, type_.size)); }

void UntypedArray::append(Device device, const void* elements, int64_t count) {
  if (count == 0) return;
  const Storage before = storage_;  // `elements` may point into it.
  const int64_t old_count = this->count();
  if (old_count + count > capacity()) reserve(std::max(old_count + count, 2 * capacity()));
  backend_for(device == Device::cpu ? this->device() : device)
      .copy_bytes(storage_.data() + old_count * type_.size, static_cast<const std::byte*>(elements),
                  count * type_.size);
  sizes_.assign(1, old_count + count);
}

std::byte* UntypedArray::element(const Index& index) const {
  const Shape shape = sizes();
  check_index(index, shape);
  return storage_.data() + Layout::dense(shape, Order::column_major).offset_of(index) * type_.size;
}

void UntypedArray::read(const Index& index, void* value) const {
  backend_for(device()).copy_bytes(static_cast<std::byte*>(value), element(index), type_.size);
}

void UntypedArray::write(const Index& index, const void* value) const {
  backend_for(device()).copy_bytes(element(index), static_cast<const std::byte*>(value), type_.size);
}

void settle_list_size(int64_t& size, int64_t found) {
  if (size >= 0 && size != found) fail("nested lists must be equally long, but one has {} and another {}", size, found);
  size = found;
}

}  // namespace tensorloupe::detail
