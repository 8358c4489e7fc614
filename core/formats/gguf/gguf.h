#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <string>
#include <vector>

#include "core/formats/cursor.h"

namespace tensorloupe::gguf {

inline constexpr std::string_view kMagic = "GGUF";
inline constexpr uint32_t kU32Type = 4;
inline constexpr uint32_t kStringType = 8;
inline constexpr uint32_t kArrayType = 9;
// By their numbers. Strings and arrays take the two gaps.
inline constexpr auto kNumberTypes = std::to_array<std::optional<DType>>(
    {DType::u8, DType::i8, DType::u16, DType::i16, DType::u32, DType::i32, DType::f32, DType::boolean, std::nullopt,
     std::nullopt, DType::u64, DType::i64, DType::f64});

template <class Number>
std::string number_bytes(Number number, std::endian order) {
  std::string bytes(reinterpret_cast<const char*>(&number), sizeof number);
  if (order == std::endian::big) std::ranges::reverse(bytes);
  return bytes;
}

inline std::string string_bytes(std::string_view text, std::endian order) {
  return number_bytes<uint64_t>(text.size(), order).append(text);
}

// What ggml's own reader takes.
inline constexpr size_t kLongestTensorName = 63;
inline bool can_name_a_tensor(std::string_view name) {
  return name.size() <= kLongestTensorName && name.find('\0') == std::string_view::npos;
}

// What saving needs to write a file again as it was.
struct Source {
  uint32_t version = 3;
  std::endian order = std::endian::little;
  int64_t alignment = 32;
  std::vector<std::pair<std::string, std::string>> entries;  // Each key, and its whole entry as the file has it.
  std::vector<std::string> tensor_order;                     // By name.
};

struct Split {
  int64_t number = 0;
  int64_t count = 1;
};

// Reads `count` keys and values into `source` and `result`. The keys that make a file one of several stay out of
// `source`.
Split read_metadata(Cursor& cursor, const InputFile& file, int64_t count, Source& source, TensorFile& result);
std::string take_string(Cursor& cursor, std::endian order, int64_t longest);

// With no `text`, removes the key. Returns the value as it will be read.
std::optional<std::string> set_entry(Source& source, const std::string& key, const std::optional<std::string>& text);
// Brings general.file_type up to date, for a model whose weights now have this type.
void set_file_type(Source& source, DType dtype);

// Empty for a number that no type has, or no longer has.
std::optional<DType> type_with_id(uint32_t id);
std::optional<uint32_t> id_of(DType dtype);
// The type itself, or a wider one that GGUF has. Unchanged if there is none.
DType held_as(DType dtype);
// Reverses the multi-byte fields of a tensor's blocks. `bytes` is the tensor as u8.
LazyTensor with_swapped_fields(const LazyTensor& bytes, DType dtype);

}  // namespace tensorloupe::gguf
