#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <type_traits>
#include <vector>

#include "tensorloupe/detail/host_vector.h"
#include "tensorloupe/detail/untyped_array.h"
#include "tensorloupe/tensor_wrap.h"

namespace tensorloupe {

// What a kernel takes, by value. It owns nothing and checks nothing.
template <class T, int kRank>
struct ArrayView {
  // The first index is the fastest.
  template <std::integral... Indices>
    requires(sizeof...(Indices) == kRank)
  TL_PORTABLE T& operator()(Indices... indices) const {
    const int64_t index[] = {static_cast<int64_t>(indices)...};
    int64_t position = 0;
    for (int axis = kRank - 1; axis >= 0; --axis) position = position * sizes[axis] + index[axis];
    return data[position];
  }
  TL_PORTABLE T& operator[](int64_t position) const { return data[position]; }

  TL_PORTABLE int64_t size() const {
    int64_t count = 1;
    for (const int64_t extent : sizes) count *= extent;
    return count;
  }

  template <std::same_as<const T> Constant>
    requires(!std::is_const_v<T>)
  TL_PORTABLE operator ArrayView<Constant, kRank>() const {
    ArrayView<Constant, kRank> view{data, {}};
    for (int axis = 0; axis < kRank; ++axis) view.sizes[axis] = sizes[axis];
    return view;
  }

  T* data;
  int64_t sizes[kRank];
};

namespace detail {

template <class T, int kDepth>
struct NestedList {
  using Type = std::initializer_list<typename NestedList<T, kDepth - 1>::Type>;
};

template <class T>
struct NestedList<T, 0> {
  using Type = T;
};

}  // namespace detail

// Exactly one number for each axis, fastest first.
template <int kRank>
struct PerAxis : std::array<int64_t, kRank> {
  template <std::integral... Numbers>
    requires(sizeof...(Numbers) == kRank)
  PerAxis(Numbers... numbers) : std::array<int64_t, kRank>{static_cast<int64_t>(numbers)...} {}
  PerAxis(const std::array<int64_t, kRank>& numbers) : std::array<int64_t, kRank>(numbers) {}
};

// Owns dense elements of any trivially copyable type, on one device, with the first index fastest. Copies are deep.
template <class T, int kRank>
class Array {
  static_assert(kRank >= 1 && !std::is_const_v<T> && alignof(T) <= 64);

 public:
  using Sizes = PerAxis<kRank>;

  Array() : Array(Device::cpu) {}
  explicit Array(Device place) : array_(place, detail::element_type_of<T>(), kRank) {}
  // As with std::vector, Buffer<int>(device, 3) has three elements and Buffer<int>(device, {3}) has one.
  Array(Device place, const Sizes& new_sizes, const T& value = T()) : Array(place) { resize(new_sizes, value); }

  // The innermost lists run along the first index: {{1, 2, 3}, {4, 5, 6}} has sizes {3, 2}.
  Array(Device place, typename detail::NestedList<T, kRank>::Type lists) : Array(place) {
    Shape found(kRank, -1);
    std::vector<Cell> values;
    flatten<kRank>(lists, found, values);
    for (int64_t& extent : found) extent = extent < 0 ? 0 : extent;
    array_.reset(found);
    copy_tensor(array_.external(Device::cpu, values.data(), std::ssize(values)), tensor());
  }

  Array(Device place, const std::vector<T>& values)
    requires(kRank == 1)
      : Array(place) {
    append(values);
  }

  Array clone(Device place) const { return Array(detail::UntypedArray(array_, place)); }

  Device device() const { return array_.device(); }
  int64_t size() const { return array_.count(); }
  int64_t size(int axis) const { return array_.size(axis); }
  std::array<int64_t, kRank> sizes() const {
    std::array<int64_t, kRank> result{};
    for (int axis = 0; axis < kRank; ++axis) result[axis] = size(axis);
    return result;
  }
  bool empty() const { return size() == 0; }
  int64_t capacity() const { return array_.capacity(); }

  // Shares the memory, and keeps it alive. Indices mean the same; a vector or struct element adds a last axis.
  Tensor tensor() { return array_.tensor(); }
  Tensor tensor() const {
    Tensor result = array_.tensor();
    result.storage.read_only = true;
    return result;
  }

  // These point into the array's device, until it is next resized, reserved or assigned to.
  T* data() { return static_cast<T*>(array_.data()); }
  const T* data() const { return static_cast<const T*>(array_.data()); }
  ArrayView<T, kRank> view() { return view_at(data()); }
  ArrayView<const T, kRank> view() const { return view_at(data()); }

  // Outermost first, as every wrap is: wrap()[make_int2(i, j)] is view()(i, j).
  PitchedWrap<T, kRank> wrap() { return make_wrap<PitchedWrap<T, kRank>>(array_.slowest_axis_first()); }
  PitchedWrap<const T, kRank> wrap() const {
    return make_wrap<PitchedWrap<const T, kRank>>(array_.slowest_axis_first());
  }

  // One element, checked, on either device. On the GPU each call is a copy.
  T get(const Sizes& index) const {
    T value;
    array_.read({index.begin(), index.end()}, &value);
    return value;
  }
  void set(const Sizes& index, const T& value) { array_.write({index.begin(), index.end()}, &value); }
  void fill(const T& value) { array_.fill(&value); }

  // All the elements, in memory order, to or from host memory or that of `place`. The counts must agree.
  void copy_from(std::span<const T> source, Device place = Device::cpu) {
    copy_tensor(array_.external(place, source.data(), std::ssize(source)), tensor());
  }
  void copy_to(std::span<T> target, Device place = Device::cpu) const {
    copy_tensor(tensor(), array_.external(place, target.data(), std::ssize(target)));
  }
  // Takes the other's sizes too, and stays on its own device.
  void copy_from(const Array& other) {
    if (&other == this) return;
    resize_for_overwrite(other.sizes());
    copy_tensor(other.tensor(), tensor());
  }
  std::vector<T> to_vector() const {
    return detail::host_vector<T>(
        size(), [&](void* host) { copy_tensor(tensor(), array_.external(Device::cpu, host, size())); });
  }

  // Elements whose index is still inside keep their values; the rest get `value`.
  void resize(const Sizes& new_sizes, const T& value = T()) {
    array_.resize({new_sizes.begin(), new_sizes.end()}, &value);
  }
  // Leaves the contents undefined. Allocates only if the capacity is too small.
  void resize_for_overwrite(const Sizes& new_sizes) { array_.reset({new_sizes.begin(), new_sizes.end()}); }
  void reserve(int64_t count)
    requires(kRank == 1)
  {
    array_.reserve(count);
  }

  // In amortized constant time per element.
  void append(const T& value)
    requires(kRank == 1)
  {
    array_.append(Device::cpu, &value, 1);
  }
  void append(std::initializer_list<T> values)
    requires(kRank == 1)
  {
    array_.append(Device::cpu, values.begin(), std::ssize(values));
  }
  template <class Allocator>
  void append(const std::vector<T, Allocator>& values)
    requires(kRank == 1)
  {
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<Cell> cells(values.begin(), values.end());
      array_.append(Device::cpu, cells.data(), std::ssize(cells));
    } else {
      array_.append(Device::cpu, values.data(), std::ssize(values));
    }
  }
  template <std::same_as<T> Same>
  void append(const Array<Same, 1>& other)
    requires(kRank == 1)
  {
    array_.append(other.device(), other.data(), other.size());
  }

  // Keeps the capacity.
  void clear() { array_.clear(); }
  void swap(Array& other) noexcept { array_.swap(other.array_); }
  friend void swap(Array& a, Array& b) noexcept { a.swap(b); }

 private:
  using Cell = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

  explicit Array(detail::UntypedArray array) : array_(std::move(array)) {}

  template <int kDepth, class List>
  static void flatten(const List& list, Shape& found, std::vector<Cell>& values) {
    if constexpr (kDepth == 0) {
      values.push_back(list);
    } else {
      detail::settle_list_size(found[kDepth - 1], std::ssize(list));
      for (const auto& item : list) flatten<kDepth - 1>(item, found, values);
    }
  }

  template <class Element>
  ArrayView<Element, kRank> view_at(Element* elements) const {
    ArrayView<Element, kRank> result{elements, {}};
    for (int axis = 0; axis < kRank; ++axis) result.sizes[axis] = size(axis);
    return result;
  }

  detail::UntypedArray array_;
};

template <class T>
using Buffer = Array<T, 1>;

}  // namespace tensorloupe
