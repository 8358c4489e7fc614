#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

#include "tensorloupe/detail/portable.h"
#include "tensorloupe/element_types.h"
#include "tensorloupe/tensor.h"

namespace tensorloupe {

// In place of a stride that is given at run time.
inline constexpr int64_t kDynamic = INT64_MIN;

namespace detail {

template <int kCount>
struct GivenStrides {
  TL_PORTABLE constexpr int64_t at(int slot) const { return bytes[slot]; }
  int64_t bytes[kCount];
};

template <>
struct GivenStrides<0> {
  TL_PORTABLE constexpr int64_t at(int /*slot*/) const { return 0; }
};

}  // namespace detail

// A pointer and byte strides, outermost first, for host and device code. It owns nothing and knows no sizes. Only the
// kDynamic strides take space.
template <class T, int64_t... kStrides>
class TensorWrap : detail::GivenStrides<((kStrides == kDynamic ? 1 : 0) + ...)> {
  static constexpr int kGivenCount = ((kStrides == kDynamic ? 1 : 0) + ...);
  using Given = detail::GivenStrides<kGivenCount>;
  using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;

 public:
  using Element = T;
  static constexpr int kRank = sizeof...(kStrides);

  TensorWrap() = default;

  // Takes the kDynamic strides, in order, and checks nothing. The makers below do.
  template <std::integral... Strides>
    requires(sizeof...(Strides) == kGivenCount)
  TL_PORTABLE constexpr explicit TensorWrap(T* data, Strides... strides)
      : Given{static_cast<int64_t>(strides)...}, data_(data) {}

  // To const elements, and from static strides to dynamic ones.
  template <class U, int64_t... kOthers>
    requires(sizeof...(kOthers) == kRank && (std::same_as<U, T> || std::same_as<const U, T>) &&
             ((kStrides == kDynamic || kStrides == kOthers) && ...))
  TL_PORTABLE TensorWrap(const TensorWrap<U, kOthers...>& other) : Given{}, data_(other.ptr()) {
    if constexpr (kGivenCount > 0) {
      const int64_t fixed[] = {kStrides...};
      for (int axis = 0, slot = 0; axis < kRank; ++axis) {
        if (fixed[axis] == kDynamic) Given::bytes[slot++] = other.byte_stride(axis);
      }
    }
  }

  TL_PORTABLE constexpr int64_t byte_stride(int axis) const {
    const int64_t fixed[] = {kStrides...};
    if (fixed[axis] != kDynamic) return fixed[axis];
    int slot = 0;
    for (int earlier = 0; earlier < kRank; ++earlier) slot += earlier < axis && fixed[earlier] == kDynamic ? 1 : 0;
    return Given::at(slot);
  }

  // From the leading coordinates; the rest are 0.
  template <std::integral... Coordinates>
    requires(sizeof...(Coordinates) <= kRank)
  TL_PORTABLE T* ptr(Coordinates... coordinates) const {
    int64_t offset = 0;
    [[maybe_unused]] int axis = 0;
    ((offset += static_cast<int64_t>(coordinates) * byte_stride(axis++)), ...);
    return reinterpret_cast<T*>(reinterpret_cast<Byte*>(data_) + offset);
  }

  template <std::integral... Coordinates>
    requires(sizeof...(Coordinates) == kRank)
  TL_PORTABLE T& operator()(Coordinates... coordinates) const {
    return *ptr(coordinates...);
  }

  // By int1 to int4, dim3 or the like. x is the last axis.
  template <class Vector>
    requires(detail::kComponents<Vector> == kRank)
  TL_PORTABLE T& operator[](Vector at) const {
    if constexpr (kRank == 1) {
      return *ptr(at.x);
    } else if constexpr (kRank == 2) {
      return *ptr(at.y, at.x);
    } else if constexpr (kRank == 3) {
      return *ptr(at.z, at.y, at.x);
    } else {
      return *ptr(at.w, at.z, at.y, at.x);
    }
  }

 private:
  T* data_;
};

namespace detail {

// Puts `kMore` dynamic strides before the given ones.
template <class T, int kMore, int64_t... kStrides>
struct WithOuterAxes : WithOuterAxes<T, kMore - 1, kDynamic, kStrides...> {};

template <class T, int64_t... kStrides>
struct WithOuterAxes<T, 0, kStrides...> {
  using Wrap = TensorWrap<T, kStrides...>;
};

}  // namespace detail

// Every stride is given at run time.
template <class T, int kRank>
using StridedWrap = typename detail::WithOuterAxes<T, kRank - 1, kDynamic>::Wrap;

// Elements adjoin along the last axis; the other strides are given at run time.
template <class T, int kRank>
using PitchedWrap = typename detail::WithOuterAxes<T, kRank - 1, sizeof(T)>::Wrap;

namespace detail {

// Returns the first element. `strides` holds the wrap's own, and gets the tensor's in place of each kDynamic.
void* bind_wrap(const Tensor& tensor, const ElementType& type, bool writable, std::span<int64_t> strides);
void check_wrap(const void* data, const ElementType& type, std::span<const int64_t> fixed,
                std::span<const int64_t> strides);
void check_pitch(int64_t pitch, int64_t least, const char* what);
// With a batch axis of size 1 in front, if the tensor has `rank_without_batch` axes.
Tensor batched(const Tensor& tensor, int rank_without_batch);

template <class Wrap>
struct WrapParts;

template <class T, int64_t... kStrides>
struct WrapParts<TensorWrap<T, kStrides...>> {
  using Strides = std::array<int64_t, sizeof...(kStrides)>;
  static constexpr Strides kFixed{kStrides...};

  static TensorWrap<T, kStrides...> assemble(void* data, const Strides& strides) {
    return assemble(data, strides, std::make_index_sequence<((kStrides == kDynamic ? 1 : 0) + ...)>());
  }

  template <size_t... kSlots>
  static TensorWrap<T, kStrides...> assemble(void* data, Strides strides, std::index_sequence<kSlots...> /*slots*/) {
    size_t slot = 0;
    for (size_t axis = 0; axis < kFixed.size(); ++axis) {
      if (kFixed[axis] == kDynamic) strides[slot++] = strides[axis];
    }
    return TensorWrap<T, kStrides...>(static_cast<T*>(data), strides[kSlots]...);
  }
};

}  // namespace detail

// Checks the type, rank, alignment and static strides. A vector element takes up the tensor's last axis.
template <class Wrap>
Wrap make_wrap(const Tensor& tensor) {
  using T = typename Wrap::Element;
  auto strides = detail::WrapParts<Wrap>::kFixed;
  void* data = detail::bind_wrap(tensor, detail::element_type_of<T>(), !std::is_const_v<T>, strides);
  return detail::WrapParts<Wrap>::assemble(data, strides);
}

// From all the byte strides. Checks the alignment and the static ones.
template <class Wrap>
Wrap make_wrap(typename Wrap::Element* data, const std::array<int64_t, Wrap::kRank>& strides) {
  using T = typename Wrap::Element;
  detail::check_wrap(data, detail::element_type_of<T>(), detail::WrapParts<Wrap>::kFixed, strides);
  return detail::WrapParts<Wrap>::assemble(const_cast<std::remove_const_t<T>*>(data), strides);
}

// [y, x] over rows of `width` elements that begin `pitch` bytes apart, as cudaMallocPitch gives them.
template <class T>
PitchedWrap<T, 2> wrap_image(T* data, int64_t width, int64_t pitch) {
  detail::check_pitch(pitch, width * static_cast<int64_t>(sizeof(T)), "a row");
  return make_wrap<PitchedWrap<T, 2>>(data, {pitch, sizeof(T)});
}

// [n, y, x] over pitched images that begin `image_pitch` bytes apart.
template <class T>
PitchedWrap<T, 3> wrap_images(T* data, int64_t width, int64_t height, int64_t pitch, int64_t image_pitch) {
  detail::check_pitch(pitch, width * static_cast<int64_t>(sizeof(T)), "a row");
  detail::check_pitch(image_pitch, height * pitch, "an image");
  return make_wrap<PitchedWrap<T, 3>>(data, {image_pitch, pitch, sizeof(T)});
}

// [n, y, x] of whole pixels. A vector T wraps NHWC or HWC; a scalar wraps NHW, HW, or NHWC with one channel.
template <class T>
PitchedWrap<T, 3> wrap_nhw(const Tensor& tensor) {
  return make_wrap<PitchedWrap<T, 3>>(detail::batched(tensor, Scalar<T> ? 2 : 3));
}

// [n, y, x, channel] over NHWC or HWC.
template <Scalar T>
PitchedWrap<T, 4> wrap_nhwc(const Tensor& tensor) {
  return make_wrap<PitchedWrap<T, 4>>(detail::batched(tensor, 3));
}

}  // namespace tensorloupe
