#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/tensor_file.h"

namespace tensorloupe {

struct MetadataRow {
  std::string key;  // Empty for a note.
  std::string value;
};

struct MetadataRows {
  std::vector<MetadataRow> rows;
  int64_t further_matches = 0;
};

// The notes, then the keys, whose key and value together match the filter. With a filter, so do long lists' items.
MetadataRows find_metadata(const TensorFile& file, std::string_view filter);

}  // namespace tensorloupe
