#include "core/analysis/compare/settings.h"

#include <array>
#include <cmath>
#include <numbers>

#include "core/analysis/model_settings.h"
#include "core/compute/picking.h"
#include "core/formats/json/fields.h"
#include "core/formats/model_config.h"
#include "core/store/tensor_cache.h"

namespace tensorloupe {
namespace {

using Values = std::map<std::string, std::string, std::less<>>;

struct Equivalent {
  std::string_view gguf;
  std::vector<std::string_view> config;
  std::string_view if_absent = {};            // What a program then takes.
  std::vector<std::string_view> except = {};  // The architectures in which it means something else.
};

const std::array<Equivalent, 21> kEquivalents{{
    {"rope.freq_base_swa", {"rope_local_base_freq"}},
    {"rope.dimension_count", {"rotary_size"}},
    {"block_count",
     {"num_hidden_layers", "n_layer", "n_layers", "num_layers"},
     "",
     {"glm4moe", "deepseek2", "bailingmoe2"}},
    {"attention.head_count", {"num_attention_heads", "n_head", "n_heads", "num_heads"}, "", {"mamba", "mamba2"}},
    {"attention.head_count_kv", {"num_key_value_heads", "n_kv_heads"}, "", {"deepseek2"}},
    {"attention.key_length", {"head_dim", "d_kv"}, "", {"deepseek2"}},
    {"attention.layer_norm_rms_epsilon", {"rms_norm_eps", "norm_eps", "layer_norm_epsilon"}},
    {"attention.layer_norm_epsilon", {"layer_norm_eps", "layer_norm_epsilon", "norm_epsilon"}},
    {"attention.sliding_window", {"sliding_window"}, "none"},
    {"context_length",
     {"max_position_embeddings", "n_positions", "n_ctx"},
     "",
     {"bert", "falcon", "nemotron_h", "granitehybrid"}},
    {"rope.freq_base", {"rope_theta", "rotary_emb_base"}, "10000", {"jamba"}},
    {"rope.scaling.type", {"rope_type"}, "default"},
    {"rope.scaling.factor", {"rope_factor"}, "1"},
    {"rope.scaling.original_context_length", {"rope_original_max_position_embeddings"}},
    {"expert_used_count", {"num_experts_per_tok"}},
    {"attn_logit_softcapping", {"attn_logit_softcapping"}, "none"},
    {"final_logit_softcapping", {"final_logit_softcapping"}, "none"},
    {"logit_scale", {"logit_scale", "logits_scaling"}, "1"},
    {"embedding_scale", {"embedding_multiplier"}, "1"},
    {"residual_scale", {"residual_multiplier"}, "1"},
    {"attention.scale", {"attention_multiplier"}, "none"},
}};

// Training, generating and storing, or sizes that the tensors show anyway.
bool is_beside_the_point(std::string_view key) {
  return key.starts_with('_') ||
         mentions(key,
                  {"version",        "dtype",          "dropout",    "drop_",       "pdrop",         "layerdrop",
                   "init",           "use_cache",      "token_id",   "label",       "quantiz",       "compression",
                   "output_att",     "output_hid",     "output_rou", "return_dict", "auto_map",      "architectures",
                   "checkpointing",  "loss",           "vocab_size", "_config",     "task_specific", "tokenizer_class",
                   "pretraining_tp", "transformers.js"}) ||
         is_one_of(key, {"tie_word_embeddings", "max_length", "temperature", "top_k", "top_p", "do_sample", "num_beams",
                         "name_or_path"});
}

// transformers has kept the rotary settings in three ways.
Values with_flat_rope(Values values) {
  for (const char* key : {"rope_scaling", "rope_parameters"}) {
    const auto nested = values.extract(key);
    if (nested.empty() || !nested.mapped().starts_with('{')) continue;
    Json rope = Json::parse(nested.mapped(), nullptr, false);
    if (rope.contains("full_attention")) {
      const Json local = tensorloupe::nested(rope, {"sliding_attention", "rope_theta"});
      rope = Json(rope["full_attention"]);
      if (rope.is_object()) rope["rope_local_base_freq"] = local;
    }
    for (const auto& [inner, value] : rope.items()) {
      const bool is_named = inner.starts_with("rope_") || inner == "partial_rotary_factor";
      if (!value.is_null())
        values[is_named ? inner : "rope_" + inner] = value.is_string() ? value.get<std::string>() : dump_json(value);
    }
  }
  if (values.contains("rope_theta")) values.try_emplace("rope_type", "default");
  if (values.contains("use_sliding_window") && values["use_sliding_window"] == "false") values.erase("sliding_window");
  return values;
}

// GGUF keeps its numbers as f32.
bool are_equal_settings(const std::string& a, const std::string& b) {
  const std::optional<double> x = parse_real(a);
  const std::optional<double> y = parse_real(b);
  return a == b || (x && y && std::abs(*x - *y) <= 0x1p-23 * std::abs(*x));
}

// A setting that only one of them states has its default in the other.
void add_defaults(Values& ours, const Values& theirs) {
  if (ours.empty()) return;
  for (const Equivalent& row : kEquivalents) {
    for (const std::string_view key : row.if_absent.empty() ? std::vector<std::string_view>() : row.config) {
      const bool is_stated =
          std::ranges::any_of(row.config, [&](std::string_view each) { return ours.contains(each); });
      if (theirs.contains(key) && !is_stated) ours.emplace(key, row.if_absent);
    }
  }
}

// Untying is faithful as long as the untied model has the head that it then needs.
std::optional<SettingDifference> compare_tying(const TensorFile& a, const Values& ours, const TensorFile& b,
                                               const Values& theirs) {
  constexpr const char* kKey = "tie_word_embeddings";
  if (!ours.contains(kKey) || !theirs.contains(kKey) || ours.at(kKey) == theirs.at(kKey)) return std::nullopt;
  const auto has_head = [](const TensorFile& file) {
    return std::ranges::any_of(file.tensors,
                               [](const NamedTensor& named) { return mentions(named.name, {"lm_head", "embed_out"}); });
  };
  const bool a_is_tied = ours.at(kKey) == "true";
  if (has_head(a_is_tied ? b : a) && !has_head(a_is_tied ? a : b)) return std::nullopt;
  return SettingDifference{kKey, ours.at(kKey), theirs.at(kKey)};
}

std::vector<SettingDifference> compare_alike(const Values& a, const Values& b, const std::string& prefix) {
  std::vector<SettingDifference> found;
  for (const auto& [key, value] : a) {
    const auto other = b.find(key);
    if (other != b.end() && !is_beside_the_point(key) && !are_equal_settings(value, other->second))
      found.push_back({prefix + key, value, other->second});
  }
  return found;
}

void compare_tokenizers(const TensorFile& a, const TensorFile& b, std::vector<SettingDifference>& found) {
  for (const auto& [key, value] : a.metadata) {
    const auto other = b.metadata.find(key);
    if (!key.starts_with("tokenizer.ggml.") || other == b.metadata.end()) continue;
    if (!a.long_lists.contains(key) || !b.long_lists.contains(key)) {
      if (value != other->second) found.push_back({key, value, other->second});
      continue;
    }
    const std::vector<std::string>& ours = *a.long_lists.at(key);
    const std::vector<std::string>& theirs = *b.long_lists.at(key);
    const auto [x, y] = std::ranges::mismatch(ours, theirs);
    if (x != ours.end() || y != theirs.end())
      found.push_back({fmt("{}[{}]", key, x - ours.begin()), x == ours.end() ? "" : *x, y == theirs.end() ? "" : *y});
  }
}

Values with_defaults(Values gguf) {
  for (const Equivalent& row : kEquivalents) {
    if (!row.if_absent.empty()) gguf.try_emplace(std::string(row.gguf), row.if_absent);
  }
  if (gguf["attention.sliding_window"] == "0") gguf["attention.sliding_window"] = "none";
  if (gguf["rope.scaling.type"] == "none") gguf["rope.scaling.type"] = "default";
  return gguf;
}

// A GGUF holds Llama 3's scaling as a tensor of divisors, one for each frequency. Empty if that is as it should be.
std::string llama3_scaling_in(const TensorFile& gguf, const Values& config, TensorCache& cache) {
  const auto table = std::ranges::find(gguf.tensors, "rope_freqs.weight", &NamedTensor::name);
  if (table == gguf.tensors.end() || table->tensor.storage->damage() != nullptr) return "no rope_freqs.weight";
  const auto number = [&](const char* key, double usual) {
    return config.contains(key) ? parse_real(config.at(key)).value_or(usual) : usual;
  };
  const double factor = number("rope_factor", 8);
  const double low = number("rope_low_freq_factor", 1);
  const double high = number("rope_high_freq_factor", 4);
  const int64_t count = table->tensor.layout.count();
  const std::vector<int64_t> positions = scattered_positions(count, 1024);
  const std::vector<double> divisors = values_at(cache.open(table->tensor), positions);
  for (size_t i = 0; i < positions.size(); ++i) {
    const double wavelength =
        2 * std::numbers::pi *
        std::pow(number("rope_theta", 10000), static_cast<double>(positions[i]) / static_cast<double>(count));
    const double turns = number("rope_original_max_position_embeddings", 8192) / wavelength;
    const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    if (!(std::abs(divisors[i] * ((1 - kept) / factor + kept) - 1) < 1e-3)) return "other values in rope_freqs.weight";
  }
  return "";
}

// Likewise LongRoPE's two lists.
std::string listed_factors_in(const TensorFile& gguf, const std::string& name, const std::string& list,
                              TensorCache& cache) {
  const auto table = std::ranges::find(gguf.tensors, name, &NamedTensor::name);
  const Json due = Json::parse(list, nullptr, false);
  if (table == gguf.tensors.end() || table->tensor.storage->damage() != nullptr) return "no " + name;
  const int64_t count = table->tensor.layout.count();
  const bool are_equal =
      due.is_array() && std::ssize(due) == count &&
      std::ranges::equal(
          due, values_at(cache.open(table->tensor), scattered_positions(count, count)),
          [](const Json& x, double y) { return x.is_number() && std::abs(x.get<double>() - y) <= 1e-6 * std::abs(y); });
  return are_equal ? "" : "other values in " + name;
}

// With the config's value as `a`.
std::vector<SettingDifference> compare_across(Values config, const TensorFile& gguf, const Values& keys,
                                              TensorCache& cache) {
  std::vector<SettingDifference> found;
  const std::string scaling = config.contains("rope_type") ? config["rope_type"] : "";
  if (scaling == "llama3") {
    if (std::string wrong = llama3_scaling_in(gguf, config, cache); !wrong.empty())
      found.push_back({"rope_type", scaling, std::move(wrong)});
  }
  for (const char* length : {"long", "short"}) {
    const auto list = config.find(fmt("rope_{}_factor", length));
    if (list == config.end()) continue;
    if (std::string wrong = listed_factors_in(gguf, fmt("rope_factors_{}.weight", length), list->second, cache);
        !wrong.empty())
      found.push_back({list->first, "a list", std::move(wrong)});
  }
  const std::string& architecture = keys.at("model_type");
  if (architecture == "llama" && !config.empty()) {
    if (scaling != "llama3" && std::ranges::count(gguf.tensors, "rope_freqs.weight", &NamedTensor::name) > 0)
      found.push_back({"rope_type", scaling, "a table in rope_freqs.weight"});
    if (config.contains("head_dim") && !config.contains("partial_rotary_factor"))
      config["rotary_size"] = config["head_dim"];
  }
  // Most architectures' GGUFs leave the window out.
  if (keys.at("attention.sliding_window") == "none" &&
      !mentions(architecture, {"gemma2", "gemma3", "gpt-oss", "cohere2"}))
    config.erase("sliding_window");
  // The other kinds are not among a GGUF's keys.
  if (!is_one_of(scaling, {"default", "linear", "yarn"})) {
    for (const char* key : {"rope_type", "rope_factor", "rope_original_max_position_embeddings"}) config.erase(key);
  }
  for (const Equivalent& row : kEquivalents) {
    const auto key = std::ranges::find_if(row.config, [&](std::string_view each) { return config.contains(each); });
    const auto theirs = keys.find(row.gguf);
    if (key == row.config.end() || theirs == keys.end() || std::ranges::count(row.except, keys.at("model_type")) > 0)
      continue;
    const std::string& ours = config.find(*key)->second;
    // A list has one for each layer.
    if (!ours.starts_with('[') && !theirs->second.starts_with('[') && !are_equal_settings(ours, theirs->second))
      found.push_back({std::string(*key), ours, theirs->second});
  }
  return found;
}

}  // namespace

std::vector<SettingDifference> compare_settings(const TensorFile& a, const TensorFile& b, TensorCache& cache) {
  const auto is_gguf = [](const TensorFile& file) { return file.metadata.contains("general.architecture"); };
  const auto values_of = [&](const TensorFile& file) {
    return (is_gguf(file) ? with_defaults : with_flat_rope)(ModelSettings::of(file).values);
  };
  Values ours = values_of(a);
  Values theirs = values_of(b);
  if (!is_gguf(a) && !is_gguf(b)) {
    add_defaults(ours, theirs);
    add_defaults(theirs, ours);
  }
  if (is_gguf(a) == is_gguf(b)) {
    std::vector<SettingDifference> found = compare_alike(ours, theirs, is_gguf(a) ? ours.at("model_type") + "." : "");
    for (SettingDifference& setting : found) {
      if (is_gguf(a) && setting.key.ends_with(".model_type")) setting.key = "general.architecture";
    }
    compare_tokenizers(a, b, found);
    if (std::optional<SettingDifference> tying = compare_tying(a, ours, b, theirs)) found.push_back(std::move(*tying));
    return found;
  }
  if (is_gguf(b)) return compare_across(ours, b, theirs, cache);
  std::vector<SettingDifference> found = compare_across(theirs, a, ours, cache);
  for (SettingDifference& setting : found) std::swap(setting.a, setting.b);
  return found;
}

}  // namespace tensorloupe
