#include "core/analysis/check/structure_check.h"

#include <set>

#include "core/analysis/pass.h"
#include "core/analysis/roles.h"

namespace tensorloupe {
namespace {

// The tensors of each role, by layer.
struct Stack {
  std::set<int64_t> layers;
  std::map<std::string, std::map<int64_t, size_t>> roles;
};

class StructureAudit {
 public:
  StructureAudit(const TensorFile& file, const ModelSettings& settings) : file_(file), settings_(settings) {
    for (const Weight& weight : weights_of(file)) {
      const NamedTensor& named = file.tensors[weight.index];
      const LayerName name(weight.name);
      has_codes_ = has_codes_ || holds_codes(named);
      if (!name.layer) {
        outside_layers_.push_back(weight);
        continue;
      }
      Stack& stack = stacks_[name.role.substr(0, name.role.find('*'))];
      stack.layers.insert(*name.layer);
      if (!named.is_packed && !is_named_table(weight.name)) stack.roles[name.role][*name.layer] = weight.index;
    }
  }

  std::vector<Finding> run() && {
    if (settings_.text("model_type").empty() || !has_wrapped_names()) check_stacks();
    return std::move(findings_);
  }

 private:
  const Shape& shape_of(size_t index) const { return file_.tensors[index].tensor.layout.shape; }

  void add(Severity severity, std::string message, std::optional<size_t> tensor = {}) {
    findings_.push_back(
        {.kind = Fault::config_mismatch, .severity = severity, .message = std::move(message), .tensor = tensor});
  }

  bool has_wrapped_names() {
    struct Wrapper {
      std::string_view part;
      std::string_view cause;
    };
    const bool is_own_code = settings_.has({"auto_map", "vision_lora"});
    for (const auto& [part, cause] : {Wrapper{"._orig_mod.", "torch.compile"},
                                      {"._fsdp_wrapped_module.", "FSDP"},
                                      {"._checkpoint_wrapped_module.", "activation checkpointing"},
                                      {".base_layer.", "an adapter that was not merged"}}) {
      const auto has_it = [&](const NamedTensor& named) { return ("." + named.name).find(part) != std::string::npos; };
      const int64_t count = std::ranges::count_if(file_.tensors, has_it);
      if (count == 0 || (is_own_code && part == ".base_layer.")) continue;
      add(Severity::error, fmt("{} is in {}, left by {}. Loading would not find those weights, and leave them random.",
                               in_quotes(part.substr(1)), counted(count, "name"), cause));
      return true;
    }
    if (!std::ranges::all_of(file_.tensors, [](const NamedTensor& named) { return named.name.starts_with("module."); }))
      return false;
    add(Severity::error, "Every name begins with \"module.\", left by DataParallel. Loading would find no weight.");
    return true;
  }

  void check_stacks() {
    if (settings_.has({"num_hidden_groups"}) || settings_.text("model_type") == "albert") return;  // They are shared.
    if (settings_.text("is_encoder_decoder") != "true")
      return check_stack("", settings_.size({"num_hidden_layers", "n_layer", "n_layers", "block_count"}));
    check_stack("encoder", settings_.size({"encoder_layers", "num_layers"}));
    check_stack("decoder", settings_.size({"decoder_layers", "num_decoder_layers"}));
  }

  void check_stack(std::string_view half, const std::optional<ModelSettings::Size>& stated) {
    if (!stated) return;
    // Layers that predict further tokens are optional. GGUF counts them, and config.json does not.
    const int64_t extra =
        settings_.size({"num_nextn_predict_layers", "nextn_predict_layers"}).value_or(ModelSettings::Size{}).value;
    const int64_t fewest = stated->value - (file_.gguf ? extra : 0);
    const decltype(stacks_)::value_type* longest = nullptr;
    for (const auto& entry : stacks_) {
      const auto& [prefix, stack] = entry;
      if (!mentions(prefix, {half}) || !mentions(prefix, {"layer", "block", "h.", "blk."})) continue;
      if (const int64_t count = std::ssize(stack.layers); count >= fewest && count <= fewest + extra)
        return check_layers(prefix, stack);
      if (longest == nullptr || stack.layers.size() > longest->second.layers.size()) longest = &entry;
    }
    if (longest == nullptr) return;
    const int64_t count = std::ssize(longest->second.layers);
    add(count < stated->value ? Severity::error : Severity::warning,
        fmt("The weights have {} ({}*), but {}.", counted(count, "layer"), printable(longest->first),
            settings_.saying(*stated)));
  }

  void check_layers(const std::string& prefix, const Stack& stack) {
    const int64_t count = std::ssize(stack.layers);
    if (*stack.layers.rbegin() - *stack.layers.begin() >= count || (is_plain_ && *stack.layers.begin() != 0)) {
      return add(Severity::error,
                 fmt("The layers ({}*) are numbered {}, where loading needs 0 to {}.", printable(prefix),
                     list_text({stack.layers.begin(), stack.layers.end()}), count - 1));
    }
    // Some layers may have been left unquantized, under other names and shapes.
    if (has_codes_) return;
    check_roles(stack);
    for (const auto& [role, tensors] : stack.roles) check_shapes(tensors);
    if (is_plain_ &&
        (file_.gguf ? file_.long_lists.contains("tokenizer.ggml.tokens") : settings_.has({"architectures"})))
      check_ends(stack);
  }

  // Where layers may differ on purpose, only a lone one counts, and not the first.
  void check_roles(const Stack& stack) {
    std::map<std::vector<int64_t>, std::vector<std::string_view>> lacks;
    for (const auto& [role, tensors] : stack.roles) {
      if (tensors.size() == stack.layers.size()) continue;
      if (!is_plain_ && (tensors.size() < 2 || tensors.size() + 1 < stack.layers.size())) return;
      std::vector<int64_t> layers;
      std::ranges::copy_if(stack.layers, std::back_inserter(layers), [&](int64_t at) { return !tensors.contains(at); });
      if (layers.size() <= tensors.size()) lacks[layers].push_back(role);
    }
    if (!is_plain_ && (lacks.size() != 1 || lacks.begin()->first.front() == 0)) return;
    for (const auto& [layers, roles] : lacks) {
      add(is_plain_ ? Severity::error : Severity::warning,
          fmt("{} {} {} {}{}, which every other layer has.", layers.size() > 1 ? "Layers" : "Layer", list_text(layers),
              layers.size() > 1 ? "lack" : "lacks", printable(roles.front()),
              roles.size() > 1 ? fmt(" and {} more", roles.size() - 1) : ""));
    }
  }

  void check_shapes(const std::map<int64_t, size_t>& tensors) {
    std::map<Shape, std::vector<size_t>> by_shape;
    for (const auto& [layer, index] : tensors) {
      if (element_count(shape_of(index)) > 0) by_shape[shape_of(index)].push_back(index);
    }
    if (by_shape.size() != 2) return;
    const auto [odd, usual] =
        std::ranges::minmax_element(by_shape, {}, [](const auto& entry) { return entry.second.size(); });
    const bool is_transposed = odd->first == Shape(usual->first.rbegin(), usual->first.rend());
    if (!is_plain_ && (!is_transposed || odd->second.size() > 1 || usual->second.size() < 3)) return;
    add(Severity::error,
        fmt("It is {}, but the same role in other layers is {}.", shape_text(odd->first), shape_text(usual->first)),
        odd->second.front());
  }

  void check_ends(const Stack& stack) {
    const auto is_norm = [](const auto& role) { return is_named_norm(role.first); };
    if (std::ranges::none_of(stack.roles, is_norm)) return;
    const auto is_embedding = [&](const Weight& weight) {
      return mentions(weight.name, kEmbeddingModules) && shape_of(weight.index).size() == 2;
    };
    if (std::ranges::none_of(outside_layers_, is_embedding))
      add(Severity::error, "No matrix embeds the tokens. Loading would fail, or leave it random.");
    if (std::ranges::none_of(outside_layers_, is_named_norm, &Weight::name))
      add(Severity::error, "The layers have their norms, but the one outside them is missing.");
  }

  const TensorFile& file_;
  const ModelSettings& settings_;
  bool is_plain_ = is_plain_architecture(settings_);
  bool has_codes_ = false;
  std::map<std::string, Stack> stacks_;  // By the name up to the layer's number.
  std::vector<Weight> outside_layers_;
  std::vector<Finding> findings_;
};

}  // namespace

bool is_plain_architecture(const ModelSettings& settings) {
  return !settings.has({"auto_map", "vision_config"}) &&
         is_one_of(settings.text("model_type"),
                   {"llama",    "mistral", "mixtral", "qwen2",      "qwen3",       "phi",        "phi3",
                    "olmo2",    "granite", "cohere",  "stablelm",   "starcoder2",  "gpt2",       "gptj",
                    "gpt_neox", "bloom",   "bert",    "roberta",    "xlm-roberta", "distilbert", "electra",
                    "gemma",    "gemma2",  "gemma3",  "gemma3_text"});
}

std::vector<Finding> find_structure_faults(const TensorFile& file, const ModelSettings& settings) {
  return StructureAudit(file, settings).run();
}

}  // namespace tensorloupe
