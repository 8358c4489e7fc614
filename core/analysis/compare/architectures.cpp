#include "core/analysis/compare/architectures.h"

#include <array>

#include "core/analysis/roles.h"
#include "core/base/names.h"

namespace tensorloupe {
namespace {

struct Architectures {
  std::string_view names;  // Between spaces.
  unsigned needs = 0;
};

constexpr unsigned bit(Transform transform) { return 1U << static_cast<unsigned>(transform); }

// As llama.cpp's converter has them.
constexpr auto kArchitectures = std::to_array<Architectures>({
    {" llama arcee arctic baichuan bailingmoe chameleon deci deepseek granite granitehybrid granitemoe internlm2 llada "
     "minicpm olmo smollm3 xverse ",
     bit(Transform::rotary)},
    {" gemma gemma2 gemma3 gemma-embedding nemotron ", bit(Transform::plus_one)},
    {" qwen3next ", bit(Transform::plus_one) | bit(Transform::regrouped)},
    {" gpt2 ", bit(Transform::transposed)},
    {" bloom falcon gptneox ", bit(Transform::regrouped)},
    {" bert cohere2 command-r deepseek2 exaone glm4 gpt-oss jamba llama4 mamba mamba2 mpt olmo2 olmoe phi2 phi3 phimoe "
     "qwen qwen2 qwen2moe qwen2vl qwen3 qwen3moe stablelm starcoder starcoder2 t5 "},
});

const Architectures* row_of(std::string_view architecture) {
  const std::string sought = fmt(" {} ", architecture);
  const auto* row = std::ranges::find_if(
      kArchitectures, [&](const Architectures& each) { return each.names.find(sought) != std::string_view::npos; });
  return row == kArchitectures.end() || architecture.find(' ') != std::string_view::npos ? nullptr : row;
}

}  // namespace

bool is_known_architecture(std::string_view architecture) { return row_of(architecture) != nullptr; }

std::optional<bool> gguf_needs(std::string_view architecture, Transform transform, std::string_view name, int rank) {
  if (transform == Transform::negative_exponential) return name.ends_with("A_log");
  const Architectures* row = row_of(architecture);
  if (row == nullptr) return std::nullopt;
  const bool is_listed = (row->needs & bit(transform)) != 0;
  switch (transform) {
    case Transform::rotary:
      if (is_listed &&
          !mentions(name, {".q_proj.", ".k_proj.", ".attention.wq.", ".attention.wk.", ".wv.", ".v_proj."}))
        return std::nullopt;  // Fused, or a norm of the heads.
      // Meta's own checkpoints are in that order already.
      return is_listed && mentions(name, {".q_proj.", ".k_proj."});
    case Transform::plus_one:
      return is_listed && name.ends_with("norm.weight") && !name.ends_with("linear_attn.norm.weight");
    case Transform::transposed:
      if (rank > 2) return std::nullopt;  // transformers has stored stacks of experts both ways.
      return is_listed && (is_named_conv1d(name) || mentions(name, {".c_fc."}));
    default:
      if (is_listed && architecture != "bloom" && architecture != "gptneox")
        return std::nullopt;  // One group needs none.
      return is_listed && attention_role(name) == AttentionRole::fused;
  }
}

std::optional<bool> port_needs(Transform transform, std::string_view a, std::string_view b, int rank) {
  const auto are = [&](Words one, Words other) {
    return (mentions(a, one) && mentions(b, other)) || (mentions(b, one) && mentions(a, other));
  };
  // Meta's checkpoints against transformers'.
  if (transform == Transform::rotary && are({".attention.wq.", ".attention.wk."}, {".q_proj.", ".k_proj."}))
    return true;
  // Flax and Keras against PyTorch.
  const bool is_conv1d = is_named_conv1d(a) || is_named_conv1d(b) || are({"c_fc"}, {""});
  if (transform == Transform::transposed && rank >= 2 && !is_conv1d && are({".kernel", "/kernel"}, {".weight"}))
    return true;
  return std::nullopt;
}

bool gguf_leaves_out(std::string_view name) {
  return mentions(name, {"pooler.dense.", "cls.predictions.", "cls.seq_relationship.", "vision_tower.", "vision_model.",
                         "visual.", "audio_tower.", "multi_modal_projector.", "mtp."});
}

}  // namespace tensorloupe
