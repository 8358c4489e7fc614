#pragma once

#include "core/formats/tensor_file.h"

namespace tensorloupe {

// Less than this is fetched without a word.
inline constexpr int64_t kNotableFetch = int64_t{32} << 20;

// What reading all of it would take from servers. 0 for local files.
int64_t bytes_to_fetch(const TensorFile& file);

}  // namespace tensorloupe
