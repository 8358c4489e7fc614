#include "core/analysis/config_check.h"

#include <set>

#include "core/analysis/heads.h"
#include "core/analysis/pass.h"
#include "core/analysis/roles.h"
#include "core/compute/pair_sums.h"
#include "core/formats/model_config.h"

namespace tensorloupe {
namespace {

using Size = ModelSettings::Size;

const Words kEmbeddings{"embed_tokens", "wte", "word_embeddings", "shared", "embed_in", "tok_embeddings", "token_embd"};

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
    const auto is_adapter = [](const Weight& weight) { return mentions(weight.name, {"lora_"}); };
    if (std::ranges::any_of(weights_, is_adapter)) {
      check_adapter();
      return std::move(findings_);
    }
    if (settings_.values.empty() && !file_.gguf && has_settings_beside(file_.source, "config.json"))
      add(Severity::warning, "config.json holds no valid settings, so the weights were not held against it.").kind =
          Fault::not_checked;
    check_widths();
    check_layers();
    check_heads();
    check_tying();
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
    return size && expect(tensors, axis, saying(*size), [&](int64_t found) { return found == size->value; });
  }

  std::string saying(const Size& size) const {
    return fmt("{} gives {} as {}", settings_.source, size.key, with_commas(size.value));
  }

  std::vector<size_t> output_layers() const {
    std::vector<size_t> found = matrices({"lm_head", "embed_out"});
    for (const size_t index : matrices({"output"})) {
      if (file_.tensors[index].name == "output.weight") found.push_back(index);
    }
    return found;
  }

  void check_widths() {
    const std::vector<size_t> embeddings = matrices(kEmbeddings);
    std::vector<size_t> tables = embeddings;
    std::ranges::copy(output_layers(), std::back_inserter(tables));
    std::optional<Size> vocabulary = settings_.size({"padded_vocab_size", "vocab_size"});
    if (const auto tokens = file_.long_lists.find("tokenizer.ggml.tokens"); tokens != file_.long_lists.end())
      vocabulary = {"the number of tokens", std::ssize(*tokens->second)};
    const bool has_extra_rows =
        settings_.has({"pad_vocab_size_multiple", "additional_vocab_size", "cross_attention_layers", "num_codebooks",
                       "decoder_vocab_size", "tgt_vocab_size", "vision_config", "audio_config", "speech_vocab_size"});
    if (!settings_.has({"pad_vocab_size_multiple", "num_codebooks"}) && !expect(tables, 0, vocabulary) &&
        !has_extra_rows) {
      for (const size_t table : tables) expect({table}, 0, vocabulary);
    }
    if (!settings_.has({"embedding_size", "word_embed_proj_dim", "embedding_length_out"}))
      expect(embeddings, 1, settings_.size({"hidden_size", "n_embd", "d_model", "embedding_length"}));
    if (const auto size = settings_.size({"intermediate_size", "feed_forward_length"})) {
      // It may be fused with the gate.
      expect(matrices({"mlp.up_proj", "ffn_up"}), 0, saying(*size),
             [&](int64_t rows) { return rows == size->value || (file_.gguf && rows == 2 * size->value); });
    }
  }

  void check_layers() {
    // By the name up to the layer's number: each layer's roles.
    std::map<std::string, std::map<int64_t, std::set<std::string>>> stacks;
    for (const Weight& weight : weights_) {
      const LayerName name(weight.name);
      if (name.layer) stacks[name.role.substr(0, name.role.find('*'))][*name.layer].insert(name.role);
    }
    const bool has_two_halves = settings_.text("is_encoder_decoder") == "true";
    const auto check = [&](std::string_view half, const std::optional<Size>& stated) {
      const int64_t extra = settings_.size({"num_nextn_predict_layers", "nextn_predict_layers"}).value_or(Size{}).value;
      const decltype(stacks)::value_type* longest = nullptr;
      for (const auto& stack : stacks) {
        if (!stated || !mentions(stack.first, {half}) || !mentions(stack.first, {"layer", "block", "h.", "blk."}))
          continue;
        const int64_t count = std::ssize(stack.second);
        if (std::abs(count - stated->value) <= extra) return check_like_layers(stack.second);
        if (longest == nullptr || count > std::ssize(longest->second)) longest = &stack;
      }
      if (longest == nullptr) return;
      const int64_t count = std::ssize(longest->second);
      add(count < stated->value ? Severity::error : Severity::warning,
          fmt("The weights have {} ({}*), but {}.", counted(count, "layer"), printable(longest->first),
              saying(*stated)));
    };
    if (settings_.has({"num_hidden_groups"}) || settings_.text("model_type") == "albert") return;  // They are shared.
    if (!has_two_halves) return check("", settings_.size({"num_hidden_layers", "n_layer", "n_layers", "block_count"}));
    check("encoder", settings_.size({"encoder_layers", "num_layers"}));
    check("decoder", settings_.size({"decoder_layers", "num_decoder_layers"}));
  }

  // One layer that lacks what all the others have. The first often differs on purpose.
  void check_like_layers(const std::map<int64_t, std::set<std::string>>& layers) {
    std::map<std::set<std::string>, std::vector<int64_t>> kinds;
    for (const auto& [layer, roles] : layers) kinds[roles].push_back(layer);
    if (kinds.size() != 2) return;
    const auto [odd, usual] =
        std::ranges::minmax_element(kinds, {}, [](const auto& kind) { return kind.second.size(); });
    if (odd->second.size() != 1 || odd->second.front() == 0 || usual->second.size() < 2 ||
        !std::ranges::includes(usual->first, odd->first))
      return;
    std::vector<std::string> lacking;
    std::ranges::set_difference(usual->first, odd->first, std::back_inserter(lacking));
    add(Severity::warning,
        fmt("Layer {} lacks {}{}, which every other layer has.", odd->second.front(), printable(lacking.front()),
            lacking.size() > 1 ? fmt(" and {} more", lacking.size() - 1) : ""));
  }

  void check_heads() {
    const std::optional<Size> heads = settings_.size(kQueryHeadKeys);
    // Latent attention has other shapes.
    if (!heads || settings_.has({"kv_lora_rank", "attention.kv_lora_rank"})) return;
    const std::vector<size_t> queries = matrices({"self_attn.q_proj", "attention.self.query", "attn_q"});
    const std::optional<Size> width = settings_.size({"hidden_size", "n_embd", "d_model", "embedding_length"});
    std::optional<Size> size = settings_.size(kHeadSizeKeys);
    const bool is_llama = settings_.text("model_type") == "llama";
    if (!size && width && (is_llama || queries.empty()) && width->value % heads->value != 0 && !file_.gguf) {
      add(Severity::error, fmt("{}, which does not divide its {}.", saying(*heads), width->key));
      return;
    }
    if (!size && width && is_llama) size = {"", width->value / heads->value};
    const std::string stated = saying(*heads) + (size ? fmt(", each of size {}", size->value) : "");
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
    expect(matrices({"self_attn.k_proj", "attn_k"}), 0, fmt("{}, each of size {}", saying(*shared), *sizes.begin()),
           [&](int64_t rows) { return rows % shared->value == 0 && sizes.contains(rows / shared->value); });
  }

  void check_tying() {
    const std::vector<size_t> embeddings = matrices(kEmbeddings);
    const std::vector<size_t> heads = matrices({"lm_head"});
    const std::string tying = settings_.text("tie_word_embeddings");
    if (embeddings.size() != 1) return;
    const auto may_be_head = [](const Weight& weight) {
      return !LayerName(weight.name).layer && mentions(weight.name, {"head", "out", "predictions", "projector"});
    };
    const bool is_untied =
        tying == "false" || (tying.empty() && !file_.gguf &&
                             is_one_of(settings_.text("model_type"), {"llama", "mistral", "qwen2", "qwen3"}));
    if (is_untied && mentions(settings_.text("architectures"), {"forcausallm", "lmhead"}) &&
        std::ranges::none_of(weights_, may_be_head)) {
      add(Severity::error,
          "config.json does not tie the output layer to the embedding, but there is no lm_head. Loading would give it "
          "random values.");
    }
    if (tying != "true" || heads.size() != 1 || shape_of(heads.front()) != shape_of(embeddings.front())) return;
    const NamedTensor& head = file_.tensors[heads.front()];
    const NamedTensor& embedding = file_.tensors[embeddings.front()];
    if (head.tensor == embedding.tensor || work_for(head.tensor) == 0 || work_for(embedding.tensor) == 0) return;
    constexpr double kMostFromQuantizing = 0.2;
    const bool are_stored_alike = head.tensor.dtype == embedding.tensor.dtype && head.label == embedding.label;
    const PairSums sums = sum_pair(cache_.glance_at(embedding.tensor), cache_.glance_at(head.tensor));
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
