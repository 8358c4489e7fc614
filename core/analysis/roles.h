#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// What a tensor's name says about it.
namespace tensorloupe {

// h.3.mlp.weight is layer 3, in the role h.*.mlp.weight, and belongs to the group h.3.
struct LayerName {
  explicit LayerName(std::string_view name);

  std::optional<int64_t> layer;
  std::string role;
  std::string group;  // Outside the layers, the name without its last part.
};

bool is_named_bias(std::string_view name);  // Or anything else that starts at zero.
bool is_named_weight(std::string_view name);
bool is_named_parameter(std::string_view name);  // A weight or a bias.
// The factor of a LoRA that starts at zero.
bool is_named_second_factor(std::string_view name);
bool is_named_variance(std::string_view name);
bool is_named_norm(std::string_view name);
bool is_named_mask(std::string_view name);
bool is_named_embedding(std::string_view name);  // Or an output layer, which may be tied to it.
// Computed from a formula, at least to start with, and so the same in every layer.
bool is_named_table(std::string_view name);

bool is_named_optimizer_state(std::string_view name);

enum class AttentionRole : uint8_t { none, query, key, value, fused, output };
AttentionRole attention_role(std::string_view name);
// GPT-2 stores its projections as inputs × outputs.
bool is_named_conv1d(std::string_view name);

}  // namespace tensorloupe
