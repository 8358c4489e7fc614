#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "tensorloupe/dtype.h"

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's own names, declared so that its headers are not needed.
struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
// NOLINTEND(bugprone-reserved-identifier)

// Which C++ types stand for which DType.
namespace tensorloupe {
namespace detail {

uint64_t nearest_bits(DType dtype, double value);
double value_of_bits(DType dtype, uint64_t bits);

}  // namespace detail

// A narrow float for host code that has no type for it. It stores and converts, and does no arithmetic.
template <DType kType>
struct NarrowFloat {
  static_assert(kType >= DType::f16 && kType <= DType::f4_e2m1);
  using Bits = std::conditional_t<kType == DType::f16 || kType == DType::bf16, uint16_t, uint8_t>;

  NarrowFloat() = default;
  explicit NarrowFloat(double value) : bits(static_cast<Bits>(detail::nearest_bits(kType, value))) {}
  explicit operator double() const { return detail::value_of_bits(kType, bits); }

  Bits bits;
};

using Half = NarrowFloat<DType::f16>;
using BFloat16 = NarrowFloat<DType::bf16>;

template <DType kType>
using DTypeConstant = std::integral_constant<DType, kType>;

// Specialize this to use a scalar type of your own.
template <class T>
struct DTypeOf {};

// clang-format off
template <> struct DTypeOf<double> : DTypeConstant<DType::f64> {};
template <> struct DTypeOf<float> : DTypeConstant<DType::f32> {};
template <> struct DTypeOf<bool> : DTypeConstant<DType::boolean> {};
template <> struct DTypeOf<std::byte> : DTypeConstant<DType::u8> {};
template <> struct DTypeOf<__half> : DTypeConstant<DType::f16> {};
template <> struct DTypeOf<__nv_bfloat16> : DTypeConstant<DType::bf16> {};
template <> struct DTypeOf<__nv_fp8_e4m3> : DTypeConstant<DType::f8_e4m3> {};
template <> struct DTypeOf<__nv_fp8_e5m2> : DTypeConstant<DType::f8_e5m2> {};
template <DType kType> struct DTypeOf<NarrowFloat<kType>> : DTypeConstant<kType> {};
// clang-format on

template <std::signed_integral T>
struct DTypeOf<T> : DTypeConstant<sizeof(T) == 1   ? DType::i8
                                  : sizeof(T) == 2 ? DType::i16
                                  : sizeof(T) == 4 ? DType::i32
                                                   : DType::i64> {};

template <std::unsigned_integral T>
struct DTypeOf<T> : DTypeConstant<sizeof(T) == 1   ? DType::u8
                                  : sizeof(T) == 2 ? DType::u16
                                  : sizeof(T) == 4 ? DType::u32
                                                   : DType::u64> {};

namespace detail {

// std::complex<float> and its twins in libcu++ and Thrust.
template <class T>
concept ComplexFloat = std::same_as<typename T::value_type, float> && requires(const T& number) { number.imag(); };

}  // namespace detail

template <detail::ComplexFloat T>
struct DTypeOf<T> : DTypeConstant<DType::c64> {};

template <class T>
concept Scalar = requires { DTypeOf<std::remove_const_t<T>>::value; };

template <Scalar T>
inline constexpr DType kDTypeOf = DTypeOf<std::remove_const_t<T>>::value;

namespace detail {

// How many of the members x, y, z and w a type has, all of one type. Covers CUDA's vectors without its headers.
template <class T>
constexpr int count_components() {
  if constexpr (requires { requires std::same_as<decltype(T::x), decltype(T::y)>; }) {
    if constexpr (requires { requires std::same_as<decltype(T::x), decltype(T::z)>; }) {
      return requires { requires std::same_as<decltype(T::x), decltype(T::w)>; } ? 4 : 3;
    }
    return 2;
  }
  return requires { typename std::type_identity<decltype(T::x)>::type; } ? 1 : 0;
}

template <class T>
inline constexpr int kComponents = count_components<T>();

template <class T>
concept ShortVector = Scalar<decltype(T::x)> && sizeof(T) == kComponents<T> * sizeof(T::x);

// A C++ element as a tensor holds it: a scalar, or `lanes` of them along one more axis.
struct ElementType {
  DType dtype;
  int64_t lanes;  // 0 for a scalar.
  int64_t size;
  int64_t alignment;
};

// Any other struct counts as its bytes.
template <class T>
constexpr ElementType element_type_of() {
  static_assert(std::is_trivially_copyable_v<T> || Scalar<T> || ShortVector<T>, "elements are copied as bytes");
  if constexpr (Scalar<T>) {
    return {kDTypeOf<T>, 0, sizeof(T), alignof(T)};
  } else if constexpr (ShortVector<T>) {
    return {kDTypeOf<decltype(T::x)>, kComponents<T>, sizeof(T), alignof(T)};
  } else {
    return {DType::u8, sizeof(T), sizeof(T), alignof(T)};
  }
}

}  // namespace detail
}  // namespace tensorloupe
