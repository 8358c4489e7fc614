#include "core/analysis/check/config_check.h"

#include <set>

#include "core/analysis/check/structure_check.h"
#include "core/analysis/heads.h"
#include "core/analysis/pass.h"
#include "core/analysis/roles.h"
#include "core/compute/pair_sums.h"
#include "core/formats/model_config.h"

namespace tensorloupe {
namespace {

using Size = ModelSettings::Size;

// Another file in the folder, such as one shard or an optimizer's state, is not what the config describes.
bool is_described(const TensorFile& file) {
  if (!file.left_out.empty() || !file.incomplete.empty() || file.skipped_tensors > 0 || file.tensors.empty())
    return false;
  if (const auto type = file.metadata.find("general.type"); file.gguf)
    return type == file.metadata.end() || type->second == "model";
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(file.source, ignored) && !file.parts.empty();
  const std::string name = (is_folder ? file.parts.back() : file.source).filename().string();
  return (is_folder && file.parts.size() > 1) || name.ends_with(".index.json") ||
         is_one_of(name, {"model.safetensors", "pytorch_model.bin", "adapter_model.safetensors", "adapter_model.bin"});
}

class Audit {
 public:
  Audit(const TensorFile& file, const ModelSettings& settings, TensorCache& cache)
      : file_(file), settings_(settings), cache_(cache), weights_(weights_of(file)) {}

  std::vector<Finding> run() && {
    const std::filesystem::path& path = file_.parts.empty() ? file_.source : file_.parts.back();
    if (path.filename().string().starts_with("adapter_")) {
      check_adapter();
      return std::move(findings_);
    }
    if (settings_.values.empty() && !file_.gguf && has_settings_beside(file_.source, "config.json"))
      add(Severity::warning, "config.json holds no valid settings, so the weights were not held against it.").kind =
          Fault::not_checked;
    check_widths();
    std::ranges::move(find_structure_faults(file_, settings_), std::back_inserter(findings_));
    check_heads();
    check_tying();
    if (findings_.empty()) check_sizes_occur();
    return std::move(findings_);
  }

 private:
  const Shape& shape_of(size_t index) const { return file_.tensors[index].tensor.layout.shape; }

  // The matrices that are the `weight` of a module with one of these names.
  std::vector<size_t> matrices(Words modules) const {
    std::vector<size_t> found;
    for (const auto& [index, name] : weights_) {
      const auto is_it = [&](std::string_view module) { return fmt(".{}", name).ends_with(fmt(".{}.weight", module)); };
      if (name.ends_with(".weight") && shape_of(index).size() == 2 && !file_.tensors[index].is_packed &&
          std::ranges::any_of(modules, is_it))
        found.push_back(index);
    }
    return found;
  }

  Finding& add(Severity severity, std::string message, std::optional<size_t> tensor = {}) {
    return findings_.emplace_back(
        Finding{.kind = Fault::config_mismatch, .severity = severity, .message = std::move(message), .tensor = tensor});
  }

  // Reports the first of the tensors, unless some fit. Returns whether it did.
  template <class Fits>
  bool expect(const std::vector<size_t>& tensors, int axis, const std::string& stated, const Fits& fits) {
    if (tensors.empty() || std::ranges::any_of(tensors, [&](size_t index) { return fits(shape_of(index)[axis]); }))
      return false;
    add(Severity::error,
        fmt("It has {}, but {}.", counted(shape_of(tensors.front())[axis], axis == 0 ? "row" : "column"), stated),
        tensors.front())
        .tensors = tensors;
    return true;
  }

  bool expect(const std::vector<size_t>& tensors, int axis, const std::optional<Size>& size) {
    return size && expect(tensors, axis, settings_.saying(*size), [&](int64_t found) { return found == size->value; });
  }

  std::vector<size_t> output_layers() const {
    std::vector<size_t> found = matrices({"lm_head", "embed_out"});
    for (const size_t index : matrices({"output"})) {
      if (file_.tensors[index].name == "output.weight") found.push_back(index);
    }
    return found;
  }

  void check_widths() {
    const std::vector<size_t> embeddings = matrices(kEmbeddingModules);
    std::vector<size_t> tables = embeddings;
    std::ranges::copy(output_layers(), std::back_inserter(tables));
    std::optional<Size> vocabulary = settings_.size({"padded_vocab_size", "vocab_size"});
    if (const auto tokens = file_.long_lists.find("tokenizer.ggml.tokens"); tokens != file_.long_lists.end())
      vocabulary = {"the number of tokens", std::ssize(*tokens->second)};
    const bool has_extra_rows =
        settings_.has({"pad_vocab_size_multiple", "additional_vocab_size", "cross_attention_layers", "num_codebooks",
                       "decoder_vocab_size", "tgt_vocab_size", "vision_config", "audio_config", "speech_vocab_size"});
    if (!settings_.has({"pad_vocab_size_multiple", "num_codebooks", "decoder_vocab_size"}) &&
        !expect(tables, 0, vocabulary) && !has_extra_rows) {
      for (const size_t table : tables) expect({table}, 0, vocabulary);
    }
    if (!settings_.has({"embedding_size", "input_embedding_size", "word_embed_proj_dim", "embedding_length_out"}))
      expect(embeddings, 1, settings_.size({"hidden_size", "n_embd", "d_model", "embedding_length"}));
    if (const auto size = settings_.size({"intermediate_size", "feed_forward_length"})) {
      // It may be fused with the gate.
      expect(matrices({"mlp.up_proj", "ffn_up"}), 0, settings_.saying(*size),
             [&](int64_t rows) { return rows == size->value || (file_.gguf && rows == 2 * size->value); });
    }
  }

  // Whatever the tensors are called, a model's main sizes show in their shapes.
  void check_sizes_occur() {
    std::set<int64_t> axes;
    for (const Weight& weight : weights_) {
      if (holds_codes(file_.tensors[weight.index])) return;
      axes.insert(shape_of(weight.index).begin(), shape_of(weight.index).end());
    }
    const auto expect_axis = [&](Words keys) {
      const std::optional<Size> size = settings_.size(keys);
      // It may be fused with a gate.
      if (size && !axes.contains(size->value) && !axes.contains(2 * size->value))
        add(is_plain_architecture(settings_) ? Severity::error : Severity::warning,
            fmt("{}, but no tensor has an axis of that size.", settings_.saying(*size)));
    };
    expect_axis({"hidden_size", "n_embd", "d_model", "embedding_length"});
    expect_axis({"moe_intermediate_size", "expert_feed_forward_length", "intermediate_size", "n_inner", "d_ff",
                 "ffn_dim", "encoder_ffn_dim"});
    const auto has_name = [&](Words words) {
      return std::ranges::any_of(weights_, [&](const Weight& weight) { return mentions(weight.name, words); });
    };
    if (has_name({"experts."})) expect_axis({"num_local_experts", "num_experts", "n_routed_experts"});
    expect(matrices({"wpe"}), 0, settings_.size({"n_positions"}));
  }

  // Attention whose projections are fused, or pass through a latent.
  bool check_other_attention(const Size& heads) {
    const auto size_of = [&](std::string_view key) { return settings_.size({key}).value_or(Size{}).value; };
    const auto expect_rows = [&](Words modules, const std::string& stated, int64_t rows) {
      expect(matrices(modules), 0, fmt("{}, which needs {}", stated, rows),
             [&](int64_t found) { return found == rows; });
    };
    if (settings_.has({"kv_lora_rank", "attention.kv_lora_rank"})) {
      if (size_of("qk_nope_head_dim") > 0 && size_of("v_head_dim") > 0)
        expect_rows({"self_attn.kv_b_proj"}, settings_.saying(heads),
                    heads.value * (size_of("qk_nope_head_dim") + size_of("v_head_dim")));
      return true;
    }
    if (settings_.text("model_type") != "phi3" || file_.gguf) return false;
    const Size shared = settings_.size(kKeyHeadKeys).value_or(heads);
    const int64_t size = size_of("head_dim") > 0 ? size_of("head_dim") : size_of("hidden_size") / heads.value;
    expect_rows({"self_attn.qkv_proj"}, fmt("{} and {} as {}", settings_.saying(heads), shared.key, shared.value),
                (heads.value + 2 * shared.value) * size);
    return true;
  }

  void check_heads() {
    std::optional<Size> heads = settings_.size(kQueryHeadKeys);
    if (!heads) heads = settings_.size({"encoder_attention_heads"});
    if (!heads || settings_.has({"num_attention_heads_per_layer"}) || check_other_attention(*heads)) return;
    const std::vector<size_t> queries =
        matrices({"self_attn.q_proj", "attention.self.query", "attn_q", "SelfAttention.q"});
    const std::optional<Size> width = settings_.size({"hidden_size", "n_embd", "d_model", "embedding_length"});
    std::optional<Size> size = settings_.size(kHeadSizeKeys);
    const bool is_llama = settings_.text("model_type") == "llama";
    if (!size && width && (is_llama || queries.empty()) && width->value % heads->value != 0 && !file_.gguf) {
      add(Severity::error, fmt("{}, which does not divide its {}.", settings_.saying(*heads), width->key));
      return;
    }
    if (!size && width && is_llama) size = {"", width->value / heads->value};
    const std::string stated = settings_.saying(*heads) + (size ? fmt(", each of size {}", size->value) : "");
    const auto fits = [&](int64_t rows) {
      // Twice as many with a gate.
      return size ? rows == heads->value * size->value || (!is_llama && rows == 2 * heads->value * size->value)
                  : rows % heads->value == 0;
    };
    if (queries.empty() || expect(queries, 0, stated, fits)) return;
    const std::optional<Size> shared =
        is_llama ? settings_.size(kKeyHeadKeys).value_or(*heads) : settings_.size(kKeyHeadKeys);
    if (!shared) return;
    std::set<int64_t> sizes;
    for (const size_t index : queries) sizes.insert(size ? size->value : shape_of(index).front() / heads->value);
    expect(matrices({"self_attn.k_proj", "attn_k"}), 0,
           fmt("{}, each of size {}", settings_.saying(*shared), *sizes.begin()),
           [&](int64_t rows) { return rows % shared->value == 0 && sizes.contains(rows / shared->value); });
  }

  void check_tying() {
    const std::vector<size_t> embeddings = matrices(kEmbeddingModules);
    const std::vector<size_t> heads = matrices({"lm_head"});
    const std::string tying = settings_.text("tie_word_embeddings");
    if (embeddings.empty()) return;
    const auto may_be_head = [&](const Weight& weight) {
      const Shape& shape = shape_of(weight.index);
      const bool spans_vocabulary = shape.size() > 1 && shape.front() == shape_of(embeddings.front()).front() &&
                                    std::ranges::count(embeddings, weight.index) == 0;
      return mentions(weight.name, {"head.", "heads.", "embed_out"}) ||
             (spans_vocabulary && !LayerName(weight.name).layer);
    };
    const bool is_untied =
        tying == "false" || (tying.empty() && !file_.gguf &&
                             is_one_of(settings_.text("model_type"), {"llama", "mistral", "qwen2", "qwen3"}));
    if (is_untied && mentions(settings_.text("architectures"), {"forcausallm", "lmhead", "forconditionalgeneration"}) &&
        std::ranges::none_of(weights_, may_be_head)) {
      add(Severity::error,
          "config.json does not tie the output layer to the embedding, but there is no lm_head. Loading would give it "
          "random values.");
    }
    // transformers 5 saves a T5 with a head of its own as tied, and marks it with scale_decoder_outputs.
    if (tying != "true" || settings_.text("scale_decoder_outputs") == "false" || embeddings.size() != 1 ||
        heads.size() != 1 || shape_of(heads.front()) != shape_of(embeddings.front()))
      return;
    const NamedTensor& head = file_.tensors[heads.front()];
    const NamedTensor& embedding = file_.tensors[embeddings.front()];
    if (head.tensor == embedding.tensor || work_for(head.tensor) == 0 || work_for(embedding.tensor) == 0) return;
    constexpr double kMostFromQuantizing = 0.2;
    const bool are_stored_alike = head.tensor.dtype == embedding.tensor.dtype && head.label == embedding.label;
    const PairSums sums = sum_pair(cache_.open(embedding.tensor, TensorCache::Use::in_passing),
                                   cache_.open(head.tensor, TensorCache::Use::in_passing));
    if (sums.relative_error() <= (are_stored_alike ? 0 : kMostFromQuantizing)) return;
    add(Severity::error,
        fmt("config.json ties it to {}, but their values differ. Loading may drop it for the embedding.",
            printable(embedding.name)),
        heads.front());
  }

  void check_adapter() {
    const ModelSettings adapter = ModelSettings::beside(file_.source, "adapter_config.json");
    const std::optional<Size> rank = adapter.size({"r"});
    std::vector<size_t> factors = matrices({"lora_A"});
    std::erase_if(factors, [&](size_t index) { return element_count(shape_of(index)) == 0; });
    if (!rank || adapter.has({"rank_pattern", "target_parameters"})) return;
    expect(factors, 0, fmt("adapter_config.json gives r as {}", rank->value),
           [&](int64_t rows) { return rows == rank->value; });
  }

  const TensorFile& file_;
  const ModelSettings& settings_;
  TensorCache& cache_;
  std::vector<Weight> weights_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> find_config_mismatches(const TensorFile& file, const ModelSettings& settings, TensorCache& cache) {
  return is_described(file) ? Audit(file, settings, cache).run() : std::vector<Finding>();
}

}  // namespace tensorloupe
