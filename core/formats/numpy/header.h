#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/numpy/records.h"
#include "tensorloupe/error.h"

namespace tensorloupe {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// A valid array whose elements are not numbers that we show.
class UnsupportedArray : public Error {
 public:
  using Error::Error;
};

struct NpyHeader {
  bool is_compound() const { return is_pickled || records; }

  StoredElements stored;
  std::optional<RecordType> records;
  bool is_pickled = false;
  int64_t data_offset = 0;
  int64_t spare_bytes = 0;  // After the array. Negative if it is cut short.
  std::string note;         // Set if the type had to be assumed.
};

// Reads from the start of an array that takes `total_bytes` with its header.
NpyHeader read_npy_header(const ByteReader& reader, int64_t total_bytes);

std::string npy_header(const NamedTensor& named, DType dtype);

}  // namespace tensorloupe
