#include "core/tensor/dtype.h"

#include <array>

#include "core/base/names.h"
#include "core/base/portable.h"

namespace tensorloupe {
namespace {

using enum Kind;
using enum Specials;

constexpr auto kTable = std::to_array<DTypeInfo>({
    {DType::f64, "f64", "F64", "f8", {floating, 64, 11, 52, 1023, ieee}},
    {DType::f32, "f32", "F32", "f4", {floating, 32, 8, 23, 127, ieee}},
    {DType::f16, "f16", "F16", "f2", {floating, 16, 5, 10, 15, ieee}},
    {DType::bf16, "bf16", "BF16", "", {floating, 16, 8, 7, 127, ieee}},
    {DType::f8_e4m3, "f8_e4m3", "F8_E4M3", "", {floating, 8, 4, 3, 7, nan_all_ones}},
    {DType::f8_e5m2, "f8_e5m2", "F8_E5M2", "", {floating, 8, 5, 2, 15, ieee}},
    {DType::f8_e4m3fnuz, "f8_e4m3fnuz", "F8_E4M3FNUZ", "", {floating, 8, 4, 3, 8, nan_negative_zero}},
    {DType::f8_e5m2fnuz, "f8_e5m2fnuz", "F8_E5M2FNUZ", "", {floating, 8, 5, 2, 16, nan_negative_zero}},
    {DType::f8_e8m0, "f8_e8m0", "F8_E8M0", "", {floating, 8, 8, 0, 127, exponent_only}},
    {DType::f6_e2m3, "f6_e2m3", "F6_E2M3", "", {floating, 6, 2, 3, 1, none}},
    {DType::f6_e3m2, "f6_e3m2", "F6_E3M2", "", {floating, 6, 3, 2, 3, none}},
    {DType::f4_e2m1, "f4_e2m1", "F4", "", {floating, 4, 2, 1, 1, none}},
    {DType::i64, "i64", "I64", "i8", {signed_integer, 64}},
    {DType::i32, "i32", "I32", "i4", {signed_integer, 32}},
    {DType::i16, "i16", "I16", "i2", {signed_integer, 16}},
    {DType::i8, "i8", "I8", "i1", {signed_integer, 8}},
    {DType::u64, "u64", "U64", "u8", {unsigned_integer, 64}},
    {DType::u32, "u32", "U32", "u4", {unsigned_integer, 32}},
    {DType::u16, "u16", "U16", "u2", {unsigned_integer, 16}},
    {DType::u8, "u8", "U8", "u1", {unsigned_integer, 8}},
    {DType::boolean, "bool", "BOOL", "b1", {boolean, 8}},
    {DType::c64, "c64", "C64", "c8", {complex, 64}},
});

constexpr bool rows_follow_the_enum() {
  for (size_t i = 0; i < kTable.size(); ++i) {
    if (kTable[i].dtype != static_cast<DType>(i)) return false;
  }
  return true;
}
static_assert(rows_follow_the_enum());

}  // namespace

std::span<const DTypeInfo> all_dtypes() { return kTable; }
const DTypeInfo& info(DType dtype) { return kTable[static_cast<size_t>(dtype)]; }
DType parse_dtype(std::string_view name) { return row_named(kTable, name, "type").dtype; }
int element_size(DType dtype) { return (info(dtype).encoding.bits + 7) / 8; }

int64_t packed_bytes(DType dtype, int64_t count) {
  const int bits = info(dtype).encoding.bits;
  return count / 8 * bits + divide_up(count % 8 * bits, 8);
}

}  // namespace tensorloupe
