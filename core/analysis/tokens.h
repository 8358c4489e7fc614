#pragma once

#include "core/analysis/finding.h"
#include "core/formats/vocabulary.h"

namespace tensorloupe {

// By the name alone, so that a vocabulary is read only when it may serve.
bool may_have_tokens(std::string_view name);
// The axis of an embedding, an output layer or logits that has an index for each token.
std::optional<int> token_axis(std::string_view name, const Shape& shape, const Vocabulary& vocabulary);

// Adds the tokens to the messages of the findings that are about some.
void name_tokens(const TensorFile& file, std::span<Finding> findings);

}  // namespace tensorloupe
