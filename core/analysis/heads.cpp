#include "core/analysis/heads.h"

#include "core/analysis/model_settings.h"
#include "core/analysis/roles.h"

namespace tensorloupe {

HeadCounts HeadCounts::of(const TensorFile& file) {
  const ModelSettings settings = ModelSettings::of(file);
  const auto first = [&](Words keys) {
    const std::optional<ModelSettings::Size> size = settings.size(keys);
    return size ? std::optional(size->value) : std::nullopt;
  };
  HeadCounts counts{first(kQueryHeadKeys), first(kKeyHeadKeys), first(kHeadSizeKeys), settings.source};
  if (!counts.key_value) counts.key_value = counts.query;
  const std::optional<int64_t> width = first({"hidden_size", "n_embd", "d_model", "dim", "embedding_length"});
  if (!counts.head_size && counts.query && width >= counts.query) counts.head_size = *width / *counts.query;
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
