#include "core/analysis/heads.h"

#include "core/analysis/roles.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"

namespace tensorloupe {
namespace {

using Keys = std::initializer_list<const char*>;

template <class Lookup>
HeadCounts counts_by(const Lookup& lookup, Keys query, Keys key_value, Keys head_size, Keys width) {
  const auto first = [&](Keys keys) -> std::optional<int64_t> {
    for (const char* key : keys) {
      if (const std::optional<int64_t> number = lookup(key); number > 0) return number;
    }
    return std::nullopt;
  };
  HeadCounts counts{first(query), first(key_value), first(head_size)};
  if (!counts.key_value) counts.key_value = counts.query;
  if (const auto total = first(width); !counts.head_size && counts.query && total >= counts.query)
    counts.head_size = *total / *counts.query;
  return counts;
}

}  // namespace

HeadCounts HeadCounts::of(const TensorFile& file) {
  HeadCounts counts;
  if (const auto architecture = file.metadata.find("general.architecture"); architecture != file.metadata.end()) {
    const auto lookup = [&](const char* key) {
      const auto found = file.metadata.find(fmt("{}.{}", architecture->second, key));
      return found == file.metadata.end() ? std::nullopt : parse_integer(found->second);
    };
    counts = counts_by(lookup, {"attention.head_count"}, {"attention.head_count_kv"}, {"attention.key_length"},
                       {"embedding_length"});
    counts.source = "metadata";
  }
  if (counts.query || file.source.empty()) return counts;
  const Json config = read_settings_beside(file.source, "config.json");
  const auto lookup = [&](const char* key) -> std::optional<int64_t> {
    for (const Json* value : {&nested(config, {key}), &nested(config, {"text_config", key})}) {
      if (value->is_number_integer()) return value->get<int64_t>();
    }
    return std::nullopt;
  };
  counts = counts_by(lookup, {"num_attention_heads", "n_head", "n_heads", "num_heads"},
                     {"num_key_value_heads", "n_kv_heads"}, {"head_dim", "d_kv"},
                     {"hidden_size", "n_embd", "d_model", "dim"});
  counts.source = "config.json";
  return counts;
}

std::optional<int64_t> HeadCounts::for_tensor(std::string_view name) const {
  const AttentionRole role = attention_role(name);
  if (role == AttentionRole::key || role == AttentionRole::value) return key_value;
  return role == AttentionRole::query ? query : std::nullopt;
}

std::optional<int> head_axis(std::string_view name, const Shape& shape) {
  const AttentionRole role = attention_role(name);
  if (role == AttentionRole::none || shape.empty() || shape.size() > 2) return std::nullopt;
  if (shape.size() == 1) return role == AttentionRole::output ? std::nullopt : std::optional(0);
  return (role == AttentionRole::output) != is_named_conv1d(name) ? 1 : 0;
}

}  // namespace tensorloupe
