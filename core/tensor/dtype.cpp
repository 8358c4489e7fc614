#include "core/tensor/dtype.h"

#include <dlpack/dlpack.h>

#include <array>

#include "core/base/names.h"
#include "core/base/portable.h"
#include "core/tensor/block_types.h"

namespace tensorloupe {
namespace {

using enum Kind;
using enum Specials;

// clang-format off
constexpr auto kTable = std::to_array<DTypeInfo>({
    {DType::f64, "f64", "float64", "F64", "f8", kDLFloat, {floating, 64, 11, 52, 1023, ieee}},
    {DType::f32, "f32", "float32", "F32", "f4", kDLFloat, {floating, 32, 8, 23, 127, ieee}},
    {DType::f16, "f16", "float16", "F16", "f2", kDLFloat, {floating, 16, 5, 10, 15, ieee}},
    {DType::bf16, "bf16", "bfloat16", "BF16", "", kDLBfloat, {floating, 16, 8, 7, 127, ieee}},
    {DType::f8_e4m3, "f8_e4m3", "float8_e4m3fn", "F8_E4M3", "", kDLFloat8_e4m3fn, {floating, 8, 4, 3, 7, nan_all_ones}},
    {DType::f8_e5m2, "f8_e5m2", "float8_e5m2", "F8_E5M2", "", kDLFloat8_e5m2, {floating, 8, 5, 2, 15, ieee}},
    {DType::f8_e4m3fnuz, "f8_e4m3fnuz", "float8_e4m3fnuz", "F8_E4M3FNUZ", "", kDLFloat8_e4m3fnuz,
     {floating, 8, 4, 3, 8, nan_negative_zero}},
    {DType::f8_e5m2fnuz, "f8_e5m2fnuz", "float8_e5m2fnuz", "F8_E5M2FNUZ", "", kDLFloat8_e5m2fnuz,
     {floating, 8, 5, 2, 16, nan_negative_zero}},
    {DType::f8_e4m3ieee, "f8_e4m3ieee", "float8_e4m3", "", "", kDLFloat8_e4m3, {floating, 8, 4, 3, 7, ieee}},
    {DType::f8_e4m3b11fnuz, "f8_e4m3b11fnuz", "float8_e4m3b11fnuz", "", "", kDLFloat8_e4m3b11fnuz,
     {floating, 8, 4, 3, 11, nan_negative_zero}},
    {DType::f8_e3m4, "f8_e3m4", "float8_e3m4", "", "", kDLFloat8_e3m4, {floating, 8, 3, 4, 3, ieee}},
    {DType::f8_e8m0, "f8_e8m0", "float8_e8m0fnu", "F8_E8M0", "", kDLFloat8_e8m0fnu,
     {floating, 8, 8, 0, 127, exponent_only}},
    {DType::f6_e2m3, "f6_e2m3", "float6_e2m3fn", "F6_E2M3", "", kDLFloat6_e2m3fn, {floating, 6, 2, 3, 1, none}},
    {DType::f6_e3m2, "f6_e3m2", "float6_e3m2fn", "F6_E3M2", "", kDLFloat6_e3m2fn, {floating, 6, 3, 2, 3, none}},
    {DType::f4_e2m1, "f4_e2m1", "float4_e2m1fn", "F4", "", kDLFloat4_e2m1fn, {floating, 4, 2, 1, 1, none}},
    {DType::i64, "i64", "int64", "I64", "i8", kDLInt, {signed_integer, 64}},
    {DType::i32, "i32", "int32", "I32", "i4", kDLInt, {signed_integer, 32}},
    {DType::i16, "i16", "int16", "I16", "i2", kDLInt, {signed_integer, 16}},
    {DType::i8, "i8", "int8", "I8", "i1", kDLInt, {signed_integer, 8}},
    {DType::i4, "i4", "int4", "", "", kDLInt, {signed_integer, 4}},
    {DType::i2, "i2", "int2", "", "", kDLInt, {signed_integer, 2}},
    {DType::u64, "u64", "uint64", "U64", "u8", kDLUInt, {unsigned_integer, 64}},
    {DType::u32, "u32", "uint32", "U32", "u4", kDLUInt, {unsigned_integer, 32}},
    {DType::u16, "u16", "uint16", "U16", "u2", kDLUInt, {unsigned_integer, 16}},
    {DType::u8, "u8", "uint8", "U8", "u1", kDLUInt, {unsigned_integer, 8}},
    {DType::u4, "u4", "uint4", "", "", kDLUInt, {unsigned_integer, 4}},
    {DType::u2, "u2", "uint2", "", "", kDLUInt, {unsigned_integer, 2}},
    {DType::boolean, "bool", "bool", "BOOL", "b1", kDLBool, {boolean, 8}},
    {DType::c64, "c64", "complex64", "C64", "c8", kDLComplex, {complex, 64}},
    {DType::c128, "c128", "complex128", "", "c16", kDLComplex, {complex, 128}},
});

// clang-format on

constexpr bool rows_follow_the_enum() {
  for (size_t i = 0; i < kTable.size(); ++i) {
    if (kTable[i].dtype != static_cast<DType>(i)) return false;
  }
  return true;
}
static_assert(rows_follow_the_enum());

constexpr auto kWithBlocks = [] {
  std::array<DTypeInfo, kTable.size() + kBlockTypes.size()> table{};
  std::ranges::copy(kTable, table.begin());
  for (const BlockType& type : kBlockTypes) {
    table.at(static_cast<size_t>(type.dtype)) = {
        type.dtype, type.name, type.name, "", "", kDLOpaqueHandle, kTable[static_cast<size_t>(DType::f32)].encoding};
  }
  return table;
}();

}  // namespace

std::span<const DTypeInfo> all_dtypes() { return kTable; }
const DTypeInfo& info(DType dtype) { return kWithBlocks[static_cast<size_t>(dtype)]; }
std::string all_dtype_names() { return list_names(kWithBlocks); }
std::string_view dtype_name(DType dtype) { return info(dtype).name; }

std::optional<DType> dtype_with_code(int dlpack_code, int bits) {
  for (const DTypeInfo& type : kTable) {
    if (type.dlpack_code == dlpack_code && type.encoding.bits == bits) return type.dtype;
  }
  return std::nullopt;
}

DType parse_dtype(std::string_view name) { return row_named(kWithBlocks, name, "type").dtype; }

int element_size(DType dtype) {
  if (is_block_type(dtype)) {
    fail("{} keeps its values in blocks of {}, which this cannot work on; convert it to f32 first", info(dtype).name,
         block_type(dtype).elements);
  }
  return (info(dtype).encoding.bits + 7) / 8;
}

Unit unit_of(DType dtype) {
  return is_block_type(dtype) ? Unit{block_type(dtype).elements, block_type(dtype).bytes}
                              : Unit{1, element_size(dtype)};
}

int64_t elements_in(DType dtype, int64_t bytes) { return bytes / unit_of(dtype).bytes * unit_of(dtype).elements; }

int64_t memory_bytes(DType dtype, int64_t count) {
  return is_block_type(dtype) ? packed_bytes(dtype, count) : count * element_size(dtype);
}

int64_t packed_bytes(DType dtype, int64_t count) {
  if (is_block_type(dtype)) return divide_up(count, block_type(dtype).elements) * block_type(dtype).bytes;
  const int bits = info(dtype).encoding.bits;
  return count / 8 * bits + divide_up(count % 8 * bits, 8);
}

}  // namespace tensorloupe
