#pragma once

#include <optional>

#include "core/formats/format.h"

namespace tensorloupe {

// A table as JSON: JSON Lines, a list of records, or pandas' columns. Its numbers become one matrix, as a CSV's would,
// and each column of lists a tensor. Empty if the JSON is none of these.
std::optional<TensorFile> read_frame(const SharedFile& file);

}  // namespace tensorloupe
