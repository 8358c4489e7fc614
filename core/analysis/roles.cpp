#include "core/analysis/roles.h"

#include <algorithm>

#include "core/base/names.h"

namespace tensorloupe {
namespace {

std::string_view last_part(std::string_view name) { return name.substr(name.find_last_of("./") + 1); }

bool has_part(std::string_view name, Words parts) {
  std::string dotted = fmt(".{}.", lower_case(name));
  std::ranges::replace(dotted, '/', '.');
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return dotted.find(fmt(".{}.", part)) != std::string::npos; });
}

}  // namespace

LayerName::LayerName(std::string_view name) : role(name), group(name.substr(0, name.rfind('.'))) {
  constexpr std::string_view kDigits = "0123456789";
  // A part that is a number, or one such as layer_3. Not ln_1 or fc2, which are roles.
  for (size_t start = 0; start < name.size();) {
    const size_t end = std::min(name.find_first_of("./", start), name.size());
    const std::string_view part = name.substr(start, end - start);
    const size_t digits = part.find_last_not_of(kDigits) + 1;
    const std::string_view label = part.substr(0, digits);
    if (digits < part.size() &&
        (digits == 0 || (label.ends_with('_') && mentions(label, {"layer_", "layers_", "block_"})))) {
      layer = parse_integer(part.substr(digits));
      if (!layer) return;
      role = fmt("{}*{}", name.substr(0, start + digits), name.substr(end));
      group = name.substr(0, end);
      return;
    }
    start = end + 1;
  }
}

RoleName::RoleName(std::string_view name) : role(name) {
  for (const std::string_view label : {"experts.expert_", "experts."}) {
    const size_t place = role.find(label);
    if (place == std::string::npos || expert) continue;
    const size_t start = place + label.size();
    const size_t length = std::min(role.find('.', start), role.size()) - start;
    expert = length > 0 && is_digit(role[start]) ? parse_integer(std::string_view(role).substr(start, length))
                                                 : std::nullopt;
    if (expert) role.replace(start, length, "*");
  }
  LayerName outer(role);
  layer = outer.layer;
  role = std::move(outer.role);
}

FusedRole fused_role(std::string_view name) {
  const LayerName parsed(name);
  // The words of its last parts, since those before may name the block.
  std::string words(name.substr(std::min(name.size(), parsed.layer ? parsed.group.size() : 0)));
  const auto is_numbered = [&](std::string_view number) {
    return mentions(words, {"feed_forward.", "experts."}) && has_part(words, {number});
  };
  if (is_numbered("w1") || has_part(words, {"wi_0"})) return FusedRole::gate;
  if (is_numbered("w3") || has_part(words, {"wi_1"})) return FusedRole::up;
  std::ranges::replace(words, '_', '.');
  const std::array found{has_part(words, {"q", "query", "wq"}), has_part(words, {"k", "key", "wk"}),
                         has_part(words, {"v", "value", "wv"}),
                         has_part(words, {"gate.proj", "ffn.gate"}) && !has_part(words, {"inp"}),
                         has_part(words, {"up"}) && !has_part(words, {"gate", "lora"})};
  return std::ranges::count(found, true) == 1
             ? static_cast<FusedRole>(1 + std::ranges::find(found, true) - found.begin())
             : FusedRole::none;
}

bool lists_in_order(std::string_view fused_name, FusedRole first, FusedRole second) {
  if (first == FusedRole::none || first >= second) return false;
  return second <= FusedRole::value
             ? attention_role(fused_name) == AttentionRole::fused || mentions(fused_name, {"kv_"})
             : first == FusedRole::gate && mentions(fused_name, {"gate_up", "input_linear"});
}

bool is_named_bias(std::string_view name) {
  return mentions(last_part(name), {"bias", "beta", "mean", "zero", "offset", "shift"}) ||
         has_part(last_part(name), {"b"}) || has_part(name, {"grn"});
}

bool is_named_weight(std::string_view name) {
  return mentions(last_part(name), {"weight", "gamma", "scale", "kernel"}) || has_part(last_part(name), {"w", "g"});
}

bool is_named_parameter(std::string_view name) {
  return mentions(last_part(name), {"weight", "bias", "kernel", "gamma", "beta", "embedding"}) ||
         mentions(name, {"lora"});
}

bool is_named_second_factor(std::string_view name) {
  return mentions(name,
                  {"lora_b", "lora_up", "lora.up", "lora_embedding_a", "lora_linear_layer.up", "hada_w2", "lokr_w"}) &&
         !mentions(last_part(name), {"bias"});
}

bool is_named_variance(std::string_view name) {
  return mentions(last_part(name), {"running_var", "moving_variance"}) ||
         is_one_of(last_part(name), {"var", "variance", "_variance"});
}

bool is_named_norm(std::string_view name) { return mentions(name, {"norm", "ln_"}) || has_part(name, {"ln"}); }

bool is_named_mask(std::string_view name) {
  return (mentions(last_part(name), {"mask", "tril", "triu"}) &&
          !mentions(last_part(name), {"token", "weight", "emb"})) ||
         has_part(name, {"attn.bias", "attention.bias"});
}

bool is_named_embedding(std::string_view name) {
  return mentions(name, {"emb", "lm_head", "predictions.", "vocab_projector", "proj_out.weight"}) ||
         has_part(name, {"wte", "wpe", "shared"}) || name == "output.weight";
}

bool is_named_table(std::string_view name) {
  return mentions(name, {"inv_freq", "rotary", "rope", "_cached", "position_ids", "position_index", "freqs",
                         "quant_map", "quant_state", "g_idx", "qzeros"}) ||
         has_part(last_part(name), {"a_log", "ssm_a"}) || has_part(name, {"mamba.d", "mixer.d"});
}

bool is_named_optimizer_state(std::string_view name) {
  return has_part(name, {"exp_avg", "exp_avg_sq", "max_exp_avg_sq", "momentum_buffer", "square_avg"}) ||
         (has_part(name, {"state"}) && has_part(last_part(name), {"step", "sum"}));
}

AttentionRole attention_role(std::string_view name) {
  if (has_part(name, {"q_proj", "attn_q", "query", "wq", "q", "q_lin", "to_q"})) return AttentionRole::query;
  if (has_part(name, {"k_proj", "attn_k", "key", "wk", "k", "k_lin", "to_k"})) return AttentionRole::key;
  if (has_part(name, {"v_proj", "attn_v", "value", "wv", "v", "v_lin", "to_v"})) return AttentionRole::value;
  if (mentions(name, {"qkv", "c_attn", "query_key_value", "in_proj_weight", "in_proj_bias"}))
    return AttentionRole::fused;
  const bool projects_out =
      has_part(name, {"o_proj", "out_proj", "attn_output", "wo", "o", "out_lin", "c_proj", "proj", "dense", "to_out"});
  return projects_out && mentions(name, {"attn", "attention"}) ? AttentionRole::output : AttentionRole::none;
}

bool is_named_conv1d(std::string_view name) { return has_part(name, {"c_attn", "c_proj"}); }

}  // namespace tensorloupe
