#pragma once

#include <cstdint>

#include "tensorloupe/element_types.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe::detail {

// All of Array that does not depend on its template arguments. Sizes list the fastest index first.
class UntypedArray {
 public:
  // Empty, with no memory.
  UntypedArray(Device device, ElementType type, int rank);
  UntypedArray(const UntypedArray& other) : UntypedArray(other, other.device()) {}
  UntypedArray(const UntypedArray& other, Device device);
  UntypedArray(UntypedArray&& other) noexcept : UntypedArray(other.device(), other.type_, other.rank_) { swap(other); }
  UntypedArray& operator=(UntypedArray other) noexcept {
    swap(other);
    return *this;
  }
  ~UntypedArray() = default;
  void swap(UntypedArray& other) noexcept;

  Device device() const { return storage_.device; }
  void* data() const { return storage_.data(); }
  int64_t size(int axis) const;
  int64_t count() const;
  int64_t capacity() const { return storage_.bytes / type_.size; }
  Tensor tensor() const;
  Tensor slowest_axis_first() const;
  // The caller's `count` elements, as a tensor of this array's shape.
  Tensor external(Device device, const void* elements, int64_t count) const;

  // Takes a new shape, with contents that are not initialized.
  void reset(const Shape& sizes);
  void reserve(int64_t count);
  void resize(const Shape& sizes, const void* value);
  void clear() { sizes_.clear(); }
  void fill(const void* value) const;
  void append(Device device, const void* elements, int64_t count);
  void read(const Index& index, void* value) const;
  void write(const Index& index, const void* value) const;

 private:
  Shape sizes() const { return sizes_.empty() ? Shape(rank_) : sizes_; }
  Layout layout_for(const Shape& sizes) const;
  Tensor line(int64_t first, int64_t count) const;
  std::byte* element(const Index& index) const;

  Storage storage_;
  ElementType type_;
  int rank_;
  Shape sizes_;  // Empty stands for all zeros, so that moving allocates nothing.
};

// Sets the size of an axis from a nested list, or fails if an earlier list had another.
void settle_list_size(int64_t& size, int64_t found);

}  // namespace tensorloupe::detail
