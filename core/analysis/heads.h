#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/formats/tensor_file.h"

namespace tensorloupe {

// What a model says of its attention heads.
struct HeadCounts {
  // From GGUF's keys, or else the config.json beside the weights.
  static HeadCounts of(const TensorFile& file);
  // For a query, key or value projection.
  std::optional<int64_t> for_tensor(std::string_view name) const;

  std::optional<int64_t> query;
  std::optional<int64_t> key_value;
  std::optional<int64_t> head_size;
  std::string source;
};

// The axis of an attention weight or bias that runs over the heads.
std::optional<int> head_axis(std::string_view name, const Shape& shape);

}  // namespace tensorloupe
