#pragma once

#include <bit>
#include <string>
#include <vector>

#include "core/formats/cursor.h"

namespace tensorloupe::gguf {

inline constexpr std::string_view kMagic = "GGUF";
inline constexpr uint32_t kStringType = 8;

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
