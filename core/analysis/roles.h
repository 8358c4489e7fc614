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

// Likewise, but h.3.experts.5.up is also expert 5, in the role h.*.experts.*.up.
struct RoleName {
  explicit RoleName(std::string_view name);

  std::optional<int64_t> layer;
  std::optional<int64_t> expert;
  std::string role;
};

// The projections that are often stored as one matrix, in their order there.
enum class FusedRole : uint8_t { none, query, key, value, gate, up };
FusedRole fused_role(std::string_view name);
// Whether a name such as qkv or gate_up says that the one lies before the other.
bool lists_in_order(std::string_view fused_name, FusedRole first, FusedRole second);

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
