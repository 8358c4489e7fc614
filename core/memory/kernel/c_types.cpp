#include "core/memory/kernel/c_types.h"

#include <algorithm>
#include <array>

namespace tensorloupe {
namespace {

// clang-format off
constexpr auto kCTypes = std::to_array<CType>({
    {"float", DType::f32}, {"double", DType::f64}, {"half", DType::f16}, {"__half", DType::f16},
    {"half_t", DType::f16}, {"__nv_bfloat16", DType::bf16}, {"nv_bfloat16", DType::bf16}, {"bfloat16_t", DType::bf16},
    {"bf16", DType::bf16}, {"cuComplex", DType::c64, false}, {"cuFloatComplex", DType::c64, false}, {"cuDoubleComplex", DType::c128, false},
    {"int", DType::i32}, {"int32_t", DType::i32}, {"unsigned", DType::u32}, {"uint", DType::u32}, {"uint32_t", DType::u32},
    {"int64_t", DType::i64}, {"long", DType::i64}, {"ptrdiff_t", DType::i64},
    {"uint64_t", DType::u64}, {"unsigned long", DType::u64}, {"size_t", DType::u64},
    {"short", DType::i16}, {"int16_t", DType::i16}, {"uint16_t", DType::u16}, {"unsigned short", DType::u16}, {"ushort", DType::u16},
    {"int8_t", DType::i8}, {"char", DType::i8}, {"uint8_t", DType::u8}, {"unsigned char", DType::u8}, {"bool", DType::boolean},
    {"__nv_fp8_e4m3", DType::f8_e4m3}, {"__nv_fp8_e5m2", DType::f8_e5m2},
    {"half2", DType::u32, false}, {"__half2", DType::u32, false}, {"__nv_bfloat162", DType::u32, false},
    {"nv_bfloat162", DType::u32, false}, {"char4", DType::u32, false}, {"uchar4", DType::u32, false},
    {"float2", DType::c64, false}, {"int2", DType::c64, false}, {"uint2", DType::c64, false},
    {"double2", DType::c128, false}, {"float4", DType::c128, false}, {"int4", DType::c128, false}, {"uint4", DType::c128, false},
});
// clang-format on

}  // namespace

const CType* find_c_type(std::string_view name) {
  const auto* found = std::ranges::find(kCTypes, name, &CType::name);
  return found != kCTypes.end() ? found : nullptr;
}

std::string_view c_type_name(DType dtype) {
  const auto* found = std::ranges::find(kCTypes, dtype, &CType::dtype);
  return found != kCTypes.end() ? found->name : "uint8_t";
}

}  // namespace tensorloupe
