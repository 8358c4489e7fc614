#pragma once

#include <vector>

#include "core/analysis/finding.h"
#include "core/analysis/model_settings.h"

namespace tensorloupe {

inline const Words kEmbeddingModules{"embed_tokens",    "wte",           "word_embeddings", "shared",
                                     "embed_in",        "token_embd",    "embeddings",      "tok_embeddings",
                                     "token_embedding", "word_embedding"};

// Whether all layers of this type of model are alike.
bool is_plain_architecture(const ModelSettings& settings);

// Tensors that a loader would not find: wrapped names, and missing, misnumbered or misshapen layers.
std::vector<Finding> find_structure_faults(const TensorFile& file, const ModelSettings& settings);

}  // namespace tensorloupe
