#pragma once

#include <cstdint>

#include "core/base/portable.h"

// Jobs that turn a packed weight's codes into its values. Each item is a run of one row.
namespace tensorloupe {

// Field `index` of words that lie `stride` apart. Three-bit fields run from one word into the next. `carry` is
// first added to the whole word.
TL_PORTABLE uint32_t packed_field(const uint32_t* words, int64_t stride, uint64_t index, int bits, uint32_t carry = 0) {
  const uint64_t first = index * bits;
  uint64_t pair = words[first / 32 * stride] + carry;
  if (first % 32 + bits > 32) pair |= uint64_t{words[(first / 32 + 1) * stride]} << 32;
  return static_cast<uint32_t>(pair >> (first % 32)) & ((1U << bits) - 1);
}

// Of three bits. Each 32 have two words of low bit pairs, and then one of top bits.
TL_PORTABLE uint32_t planar_field(const uint32_t* words, int64_t stride, uint64_t index) {
  const uint32_t* three = words + index / 32 * 3 * stride;
  return packed_field(three, stride, index % 32, 2) | packed_field(three + 2 * stride, stride, index % 32, 1) << 2;
}

// Code `index` of bytes, from the lowest bits on, or with the two of each byte swapped.
TL_PORTABLE unsigned packed_code(const uint8_t* codes, int64_t index, int bits, bool is_high_first) {
  const int64_t first = (is_high_first ? index ^ 1 : index) * bits;
  const unsigned pair = codes[first / 8] | (first % 8 + bits > 8 ? codes[first / 8 + 1] << 8U : 0U);
  return (pair >> (first % 8)) & ((1U << bits) - 1);
}

// The codes are in `values` already. Each becomes (code - zero point) × scale × factor.
struct ScaleJob {
  TL_PORTABLE void operator()(int64_t item) const {
    const int64_t runs = divide_up(columns, run);
    const int64_t row = item / runs;
    const int64_t start = item % runs * run;
    const int64_t end = start + run < columns ? start + run : columns;
    float* line = values + row * columns;
    for (int64_t column = start, block = (first_column + start) / width; column < end; ++block) {
      const int64_t border = (block + 1) * width - first_column;
      const float scale = scales[row_starts[row] + block];
      const float zero = zero_points != nullptr ? zero_points[row_starts[row] + block] : 0;
      for (const int64_t last = border < end ? border : end; column < last; ++column)
        line[column] = (divides ? (line[column] - zero) / scale : (line[column] - zero) * scale) * factor;
    }
  }

  float* values;
  int64_t columns;
  int64_t first_column;
  int64_t run;
  int64_t width;              // Of a block.
  const int64_t* row_starts;  // Where the scale of each row's block 0 would be.
  const float* scales;
  const float* zero_points;
  bool divides;
  float factor;
};

// Codes one after another: level × scale + offset, with a scale for each `group`.
struct LevelJob {
  TL_PORTABLE void operator()(int64_t item) const {
    const int64_t end = (item + 1) * run < count ? (item + 1) * run : count;
    for (int64_t i = item * run, block = i / group; i < end; ++block) {
      for (const int64_t last = (block + 1) * group < end ? (block + 1) * group : end; i < last; ++i) {
        const float value = levels[packed_code(codes, i, bits, is_high_first)] * scales[block];
        out[i] = offset != 0 ? value + offset : value;
      }
    }
  }

  const uint8_t* codes;
  int bits;
  bool is_high_first;  // Of two in a byte.
  int64_t count;
  int64_t run;
  int64_t group;
  const float* levels;
  const float* scales;
  float offset;
  float* out;
};

// Rows of codes: (level - zero point) × scale + bias. Each of those three may be null.
struct CodeRowsJob {
  TL_PORTABLE void operator()(int64_t item) const {
    const int64_t runs = divide_up(columns, run);
    const int64_t row = item / runs;
    const int64_t start = first_column + item % runs * run;
    const int64_t end = start + run < first_column + columns ? start + run : first_column + columns;
    float* line = out + row * columns - first_column;
    for (int64_t column = start, even_group = start / group; column < end; ++even_group) {
      const int64_t border = group_of != nullptr ? column + 1 : (even_group + 1) * group;
      const int64_t place = row * groups + (group_of != nullptr ? group_of[column] : even_group);
      const float scale = scales != nullptr ? scales[place] : 1;
      const float zero = zero_points != nullptr ? zero_points[place] : usual_zero_point;
      const float bias = biases != nullptr ? biases[place] : -0.0F;
      for (const int64_t last = border < end ? border : end; column < last; ++column)
        line[column] = (levels[packed_code(codes + row * pitch, column, bits, is_high_first)] - zero) * scale + bias;
    }
  }

  const uint8_t* codes;
  int64_t pitch;
  int bits;
  bool is_high_first;
  int64_t group;
  int64_t groups;           // In a row.
  const int32_t* group_of;  // Null if the columns lie group by group.
  const float* levels;
  const float* scales;
  const float* zero_points;
  float usual_zero_point;
  const float* biases;
  int64_t first_column, columns;
  int64_t run;
  float* out;
};

// GPTQ and AWQ keep their codes by inputs, so neighbouring items are neighbouring rows.
struct GroupedCodesJob {
  TL_PORTABLE void operator()(int64_t item) const {
    const int64_t row = first_row + item % rows;
    const int64_t start = item / rows * run;
    // AWQ's words hold the even columns first.
    const int64_t place = is_awq ? row / 8 * 8 + row % 8 / 2 + 4 * (row % 2) : row;
    const uint32_t mask = (1U << bits) - 1;
    int64_t group = -1;
    float zero = 0;
    float scale = 0;
    int64_t even_group = (first_column + start) / group_size;
    for (int64_t column = start; column < start + run && column < columns; ++column) {
      const int64_t input = first_column + column;
      if (input == (even_group + 1) * group_size) ++even_group;
      if (const int64_t own = group_of != nullptr ? group_of[input] : even_group; own != group) {
        group = own;
        const uint32_t* line = zeros + group * zero_words;
        zero = static_cast<float>(is_planar ? planar_field(line, 1, place)
                                            : (packed_field(line, 1, place, bits, zero_carry) + zero_bias) & mask);
        scale = scales[group * rows + row - first_row];
      }
      const uint32_t code = is_awq      ? packed_field(codes + input * code_words, 1, place - first_word * 8, bits)
                            : is_planar ? planar_field(codes + (row - first_word), code_words, input)
                                        : packed_field(codes + (row - first_word), code_words, input, bits);
      out[(row - first_row) * columns + column] = (static_cast<float>(code) - zero) * scale;
    }
  }

  const uint32_t* codes;  // `code_words` of each line, from `first_word` on.
  int64_t first_word;
  int64_t code_words;
  const uint32_t* zeros;
  int64_t zero_words;
  uint32_t zero_carry;
  uint32_t zero_bias;
  const float* scales;      // Of these rows.
  const int32_t* group_of;  // Null if the inputs lie group by group.
  int64_t group_size;
  bool is_awq;
  bool is_planar;
  int bits;
  int64_t first_row, rows, first_column, columns;
  int64_t run;
  float* out;
};

}  // namespace tensorloupe
