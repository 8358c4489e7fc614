#include "core/memory/cute/study.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/compute/read_pattern.h"

namespace tensorloupe {
namespace {

// clang-format off
constexpr auto kCutePresets = std::to_array<CutePreset>({
    {"m16n8k16.a", "mma on f16 or bf16: A, as M×K.", "((4,8),(2,2,2)):((32,1),(16,8,128))", 16, 16},
    {"m16n8k16.b", "mma on f16 or bf16: B, as N×K.", "((4,8),(2,2)):((16,1),(8,64))", 8, 16},
    {"m16n8k16.c", "The accumulator of every m16n8 mma, as M×N.", "((4,8),(2,2)):((32,1),(16,8))", 16, 8},
    {"m16n8k8.tf32.a", "mma on tf32: A, as M×K.", "((4,8),(2,2)):((16,1),(8,64))", 16, 8},
    {"m16n8k8.tf32.b", "mma on tf32: B, as N×K.", "((4,8),2):((8,1),32)", 8, 8},
    {"m16n8k32.a", "mma on 8-bit integers or floats: A, as M×K.", "((4,8),(4,2,2)):((64,1),(16,8,256))", 16, 32},
    {"m16n8k32.b", "mma on 8-bit integers or floats: B, as N×K.", "((4,8),(4,2)):((32,1),(8,128))", 8, 32},
    {"m8n8k4.f64.a", "mma on f64: A as M×K, and B as N×K.", "((4,8),1):((8,1),0)", 8, 4},
    {"m8n8k4.f64.c", "mma on f64: the accumulator, as M×N.", "((4,8),2):((16,1),8)", 8, 8},
    {"wgmma.m64n64.c", "Hopper's accumulator over four warps, as M×N.", "((4,8,4),(2,2,8)):((128,1,16),(64,8,512))", 64, 64},
    {"wgmma.m64n256.c", "Hopper's widest accumulator, as M×N.", "((4,8,4),(2,2,32)):((128,1,16),(64,8,512))", 64, 256},
    {"ldmatrix.x1", "What each thread receives of one 8×8 matrix.", "((4,8),2):((16,1),8)", 8, 8},
    {"ldmatrix.x2", "What each thread receives of two, one above the other.", "((4,8),(2,2)):((32,1),(16,8))", 16, 8},
    {"ldmatrix.x4", "What each thread receives of four: the A of m16n8k16.", "((4,8),(2,2,2)):((32,1),(16,8,128))", 16, 16},
    {"ldmatrix.x4.trans", "The same, with each 8×8 matrix transposed.", "((4,8),(2,2,2)):((2,16),(1,8,128))", 16, 16},
    {"ldmatrix.x4.rows", "The row of 16 bytes whose address each thread gives.", "((16,2),8):((1,128),16)", 16, 16},
    {"shared.plain", "A row-major tile of f16, as ldmatrix reads it.", "(16,64):(64,1)", 0, 0, 8},
    {"shared.128b", "That tile with the 128-byte swizzle.", "Sw<3,3,3> o 0 o (16,64):(64,1)", 0, 0, 8},
    {"shared.64b", "Rows of 32 f16 with the 64-byte swizzle.", "Sw<2,3,3> o 0 o (16,32):(32,1)", 0, 0, 8},
});
// clang-format on

DType dtype_of_bits(int bits, DType preferred) {
  if (info(preferred).encoding.bits == bits) return preferred;
  return bits == 4    ? DType::i4
         : bits == 8  ? DType::i8
         : bits == 16 ? DType::f16
         : bits == 32 ? DType::f32
         : bits == 64 ? DType::f64
                      : DType::c128;
}

LoadSet loads_of(const CuteLayout& layout, DType dtype, int64_t vector) {
  constexpr int64_t kMostLoads = 512;
  bytes_per_load(dtype, vector);
  const auto runs = [&](int64_t step, int64_t length) {
    for (int64_t i = 1; i < vector; ++i) {
      if (length % vector != 0 || layout.plain_offset_of(i * step) != layout.plain_offset_of(0) + i) return false;
    }
    return true;
  };
  const int64_t rows = layout.rows();
  const bool is_across = runs(rows, layout.columns());
  if (!is_across && !runs(1, rows))
    fail("neither mode has {} elements in a row, so they cannot be loaded at once", vector);
  LoadSet set{dtype, vector};
  for (int64_t thread = 0; thread < std::min(layout.size() / vector, kMostLoads * kWarpThreads); ++thread) {
    if (thread % kWarpThreads == 0) set.loads.emplace_back();
    const int64_t index = is_across ? thread % rows + thread / rows * vector * rows : thread * vector;
    set.loads.back().push_back({static_cast<int>(thread % kWarpThreads), layout.plain_offset_of(index)});
  }
  return set;
}

}  // namespace

std::span<const CutePreset> cute_presets() { return kCutePresets; }

TypedLayout CutePreset::typed() const {
  return {std::string(text), rows > 0 ? Shape{rows, columns} : Shape(), DType::f16, vector};
}

TypedLayout named_layout(std::string_view text) {
  const auto* preset = std::ranges::find(kCutePresets, lower_case(trimmed(text)), &CutePreset::name);
  return preset != kCutePresets.end() ? preset->typed() : TypedLayout{std::string(text)};
}

CuteStudy::CuteStudy(const TypedLayout& given, const std::optional<Swizzle>& other_swizzle)
    : typed(given), layout(CuteLayout::parse(given.text)) {
  if (other_swizzle && layout.swizzle) fail("the layout has a swizzle already");
  if (other_swizzle) layout.swizzle = other_swizzle;
  if (layout.element_bits) typed.dtype = dtype_of_bits(*layout.element_bits, typed.dtype);
  if (is_block_type(typed.dtype))
    fail("the elements of {} share blocks, so no layout places them", info(typed.dtype).name);
  std::vector<int64_t> all(layout.size());
  for (int64_t index = 0; index < layout.size(); ++index) all[index] = layout.offset_of(index);
  offsets = {std::ranges::min(all), std::ranges::max(all) + 1};
  if (has_threads()) {
    if (typed.tile.size() != 2 || std::ranges::min(typed.tile) < 1 ||
        element_count(typed.tile) > CuteLayout::kMostElements)
      fail("a tile is like 16x8, with {} at most", counted(CuteLayout::kMostElements, "element"));
    if (offsets.first < 0 || offsets.end > element_count(typed.tile))
      fail("the layout reaches place {}, which a tile of {} lacks", offsets.first < 0 ? offsets.first : offsets.end - 1,
           shape_text(typed.tile));
    holders.assign(element_count(typed.tile), -1);
    for (int64_t index = layout.size(); index-- > 0;) holders[all[index]] = static_cast<int32_t>(index);
  } else {
    const Swizzle own = layout.swizzle.value_or(Swizzle());
    if (own.bits > 0 && (int64_t{1} << own.base) < typed.vector)
      fail("{} would split a load of {} elements; its M must be larger", own.text(), typed.vector);
    const LoadSet set = loads_of(layout, typed.dtype, typed.vector);
    cost = set.cost_of(set.loads.front(), own);
    has_conflict =
        std::ranges::any_of(set.loads, [&](const auto& load) { return set.cost_of(load, own).has_conflict(); });
    cure = find_swizzle({&set, 1}, std::nullopt);
  }
  std::ranges::sort(all);
  distinct = std::ranges::unique(all).begin() - all.begin();
}

int64_t CuteStudy::index_at(int64_t row, int64_t column) const {
  const int64_t place = row + column * rows();
  return has_threads() ? holders[place] : place;
}

std::string CuteStudy::describe(int64_t row, int64_t column) const {
  const int64_t index = index_at(row, column);
  if (index < 0) return fmt("[{}, {}] is in no thread", row, column);
  const std::string coordinate = layout.modes.coordinate_of(index);
  if (has_threads()) {
    return fmt("[{}, {}] is value {} of thread {}: coordinate {}{}", row, column, index / layout.rows(),
               index % layout.rows(), coordinate, distinct < layout.size() ? ", the first that holds it" : "");
  }
  const int64_t plain = layout.plain_offset_of(index);
  const int64_t offset = layout.offset_of(index);
  return fmt("index {} is coordinate {}: offset {}{}{}", index, coordinate, plain,
             layout.swizzle ? fmt(", swizzled to {}", offset) : "",
             offset < 0 ? "" : fmt(", bank {}", bytes_of_slot(typed.dtype, offset).front() / kBankBytes % kBanks));
}

std::string CuteStudy::verdict() const {
  if (has_threads()) {
    const int64_t missing = element_count(typed.tile) - distinct;
    return fmt("{} hold {} each of a {} tile{}{}.", counted(layout.rows(), "thread"),
               counted(layout.columns(), "value"), shape_text(typed.tile),
               distinct < layout.size() ? "; some elements are in several" : "",
               missing > 0 ? fmt("; {} in none", with_commas(missing)) : "");
  }
  if (cost.count(AccessCost::Fault::outside) > 0) return "Some offsets are negative, so their banks are unknown.";
  if (cost.count(AccessCost::Fault::misaligned) > 0)
    return fmt("Loads of {} bytes would be misaligned.", cost.load_bytes);
  const std::string warp = fmt("A warp down the first mode, {} a thread,", counted(cost.load_bytes, "byte"));
  if (!has_conflict) return fmt("{} has no bank conflict.", warp);
  return fmt("{} {}. {}.", warp,
             cost.has_conflict() ? fmt("takes {} wavefronts where {} would do", cost.wavefronts, cost.ideal_wavefronts)
                                 : "meets a bank conflict further on",
             !cure             ? "No swizzle removes that"
             : cure->bits == 0 ? "Without the swizzle there is none"
                               : fmt("{} removes that", cure->text()));
}

}  // namespace tensorloupe
