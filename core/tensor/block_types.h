#pragma once

#include <array>
#include <string_view>

#include "core/tensor/dtype.h"
#include "core/tensor/layout.h"

// ggml's quantized types. Their layouts count elements, as all others do: the element at offset i is number
// i % elements of block i / elements. So every view works on them, but their bytes cannot be moved one by one.
namespace tensorloupe {

struct BlockType {
  DType dtype;
  std::string_view name;
  int ggml_id;
  int elements;  // A power of two.
  int bytes;
  int group;              // Elements that share a scale.
  bool has_grid = false;  // Its codes are looked up in a large table that only ggml has.
  int first_word = 0;     // The byte at which its 16-bit fields begin.
  int words = 1;          // -1 where the byte order of the other fields is not settled.
};

// clang-format off
inline constexpr auto kBlockTypes = std::to_array<BlockType>({
    {DType::q4_0, "q4_0", 2, 32, 18, 32},
    {DType::q4_1, "q4_1", 3, 32, 20, 32, false, 0, 2},
    {DType::q5_0, "q5_0", 6, 32, 22, 32},
    {DType::q5_1, "q5_1", 7, 32, 24, 32, false, 0, 2},
    {DType::q8_0, "q8_0", 8, 32, 34, 32},
    {DType::q8_1, "q8_1", 9, 32, 36, 32, false, 0, 2},
    {DType::q2_k, "q2_k", 10, 256, 84, 16, false, 80, 2},
    {DType::q3_k, "q3_k", 11, 256, 110, 16, false, 108},
    {DType::q4_k, "q4_k", 12, 256, 144, 32, false, 0, 2},
    {DType::q5_k, "q5_k", 13, 256, 176, 32, false, 0, 2},
    {DType::q6_k, "q6_k", 14, 256, 210, 16, false, 208},
    {DType::q8_k, "q8_k", 15, 256, 292, 256, false, 0, -1},
    {DType::iq1_s, "iq1_s", 19, 256, 50, 32, true, 0, -1},
    {DType::iq1_m, "iq1_m", 29, 256, 56, 16, true, 0, -1},
    {DType::iq2_xxs, "iq2_xxs", 16, 256, 66, 32, true, 0, -1},
    {DType::iq2_xs, "iq2_xs", 17, 256, 74, 16, true, 0, 33},
    {DType::iq2_s, "iq2_s", 22, 256, 82, 16, true},
    {DType::iq3_xxs, "iq3_xxs", 18, 256, 98, 32, true, 0, -1},
    {DType::iq3_s, "iq3_s", 21, 256, 110, 32, true},
    {DType::iq4_nl, "iq4_nl", 20, 32, 18, 32},
    {DType::iq4_xs, "iq4_xs", 23, 256, 136, 32, false, 0, 2},
    {DType::tq1_0, "tq1_0", 34, 256, 54, 256, false, 52},
    {DType::tq2_0, "tq2_0", 35, 256, 66, 256, false, 64},
    {DType::q1_0, "q1_0", 41, 128, 18, 128},
    {DType::q2_0, "q2_0", 42, 64, 18, 64},
    {DType::mxfp4, "mxfp4", 39, 32, 17, 32, false, 0, 0},
    {DType::nvfp4, "nvfp4", 40, 64, 36, 16, false, 0, 0},
});
// clang-format on

inline constexpr int kLargestBlock = 256;

inline const BlockType& block_type(DType dtype) {
  return kBlockTypes.at(static_cast<size_t>(dtype) - static_cast<size_t>(kBlockTypes.front().dtype));
}
inline bool needs_lookup_grid(DType dtype) { return is_block_type(dtype) && block_type(dtype).has_grid; }

// The numbers of the blocks from the lowest element's to the highest's.
Reach blocks_in_reach(DType dtype, const Layout& layout);
// For any type.
Reach bytes_in_reach(DType dtype, const Layout& layout);
bool rows_are_whole_blocks(DType dtype, const Shape& shape);
void check_whole_blocks(DType dtype, const Shape& shape);
// Row-major, and each row is whole blocks: a file can hold the bytes as they are.
bool holds_whole_blocks(DType dtype, const Layout& layout);

// Where block borders cross a view: before index `first` of `axis`, and each `every` from there.
struct BlockBorders {
  int axis;
  int64_t first;
  int64_t every;
};
// Empty if they do not make straight, evenly spaced lines.
std::optional<BlockBorders> borders_in(const Layout& layout, int64_t block_elements);

}  // namespace tensorloupe
