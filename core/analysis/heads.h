#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/names.h"
#include "core/formats/tensor_file.h"

namespace tensorloupe {

// Among ModelSettings.
inline const Words kQueryHeadKeys{"num_attention_heads", "n_head", "n_heads", "num_heads", "attention.head_count"};
inline const Words kKeyHeadKeys{"num_key_value_heads", "n_kv_heads", "attention.head_count_kv"};
inline const Words kHeadSizeKeys{"head_dim", "d_kv", "attention.key_length"};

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
