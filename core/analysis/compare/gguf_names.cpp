#include "core/analysis/compare/gguf_names.h"

#include <algorithm>
#include <array>

#include "core/analysis/roles.h"
#include "core/base/text.h"

namespace tensorloupe {
namespace {

struct Renaming {
  std::string_view gguf;
  std::string_view sources;  // Between spaces.
};

// Llama and its kin, GPT-2, GPT-NeoX, Bloom, Mamba and BERT. Others are found by their values.
constexpr auto kOutsideLayers = std::to_array<Renaming>({
    {"token_embd", " embed_tokens tok_embeddings wte embed_in word_embeddings embeddings.word_embeddings embeddings "},
    {"position_embd", " wpe embeddings.position_embeddings "},
    {"token_types", " embeddings.token_type_embeddings "},
    {"token_embd_norm", " embeddings.LayerNorm word_embeddings_layernorm "},
    {"output_norm", " norm norm_f ln_f final_layer_norm final_layernorm "},
    {"output", " lm_head embed_out "},
});

// In Gemma, post_attention_layernorm is post_attention_norm; elsewhere it is ffn_norm.
constexpr auto kInsideLayers = std::to_array<Renaming>({
    {"attn_norm", " input_layernorm attention_norm ln_1 norm "},
    {"post_attention_norm", " post_attention_layernorm post_self_attn_layernorm "},
    {"ffn_norm", " post_attention_layernorm pre_feedforward_layernorm ffn_norm ln_2 "},
    {"post_ffw_norm", " post_feedforward_layernorm post_mlp_layernorm "},
    {"attn_q", " self_attn.q_proj attention.wq attention.self.query "},
    {"attn_k", " self_attn.k_proj attention.wk attention.self.key "},
    {"attn_v", " self_attn.v_proj attention.wv attention.self.value "},
    {"attn_qkv", " self_attn.qkv_proj attn.c_attn attention.query_key_value self_attention.query_key_value "},
    {"attn_output",
     " self_attn.o_proj self_attn.dense attention.wo attn.c_proj attention.dense attention.output.dense "
     "self_attention.dense "},
    {"attn_q_norm", " self_attn.q_norm "},
    {"attn_k_norm", " self_attn.k_norm "},
    {"attn_output_norm", " attention.output.LayerNorm "},
    {"layer_output_norm", " output.LayerNorm "},
    {"ffn_gate", " mlp.gate_proj feed_forward.w1 "},
    {"ffn_up", " mlp.up_proj mlp.gate_up_proj mlp.fc1 feed_forward.w3 mlp.c_fc mlp.dense_h_to_4h intermediate.dense "},
    {"ffn_down", " mlp.down_proj mlp.fc2 feed_forward.w2 mlp.c_proj mlp.dense_4h_to_h output.dense "},
    {"ffn_gate_inp", " block_sparse_moe.gate mlp.gate mlp.router "},
    {"ffn_gate_inp_shexp", " mlp.shared_expert_gate "},
    {"ffn_gate_shexp", " mlp.shared_expert.gate_proj mlp.shared_experts.gate_proj "},
    {"ffn_up_shexp", " mlp.shared_expert.up_proj mlp.shared_experts.up_proj "},
    {"ffn_down_shexp", " mlp.shared_expert.down_proj mlp.shared_experts.down_proj "},
    {"ffn_gate_exps", " block_sparse_moe.experts.*.w1 mlp.experts.*.gate_proj "},
    {"ffn_up_exps", " block_sparse_moe.experts.*.w3 mlp.experts.*.up_proj "},
    {"ffn_down_exps", " block_sparse_moe.experts.*.w2 mlp.experts.*.down_proj "},
});

}  // namespace

std::string_view without_wrappers(std::string_view name) {
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"module.", "model.", "_orig_mod.", "state_dict.", "model_state_dict.", "base_model.", "language_model.",
       "backbone.", "transformer.", "gpt_neox.", "bert.", "roberta.", "distilbert.", "_fsdp_wrapped_module.",
       "_forward_module."});
  while (true) {
    const auto* prefix = std::ranges::find_if(kPrefixes, [&](auto candidate) { return name.starts_with(candidate); });
    if (prefix == kPrefixes.end()) return name;
    name.remove_prefix(prefix->size());
  }
}

GgufName gguf_name_of(std::string_view name) {
  name = without_wrappers(name);
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return {};
  std::string_view suffix = name.substr(dot);
  suffix = suffix == ".gamma" ? ".weight" : suffix == ".beta" ? ".bias" : suffix;
  const LayerName outer(name.substr(0, dot));
  const LayerName inner(outer.layer ? name.substr(0, dot).substr(std::min(outer.group.size() + 1, dot))
                                    : name.substr(0, dot));
  const std::string sought = fmt(" {} ", inner.role);
  GgufName result{.expert = inner.layer};
  // These two have no suffix.
  if (outer.layer && (suffix == ".A_log" || suffix == ".D"))
    return {{fmt("blk.{}.ssm_{}", *outer.layer, suffix == ".D" ? 'd' : 'a')}};
  for (const Renaming& row : outer.layer ? std::span<const Renaming>(kInsideLayers) : kOutsideLayers) {
    if (row.sources.find(sought) == std::string_view::npos) continue;
    result.names.push_back(outer.layer ? fmt("blk.{}.{}{}", *outer.layer, row.gguf, suffix)
                                       : fmt("{}{}", row.gguf, suffix));
  }
  return result;
}

}  // namespace tensorloupe
