#pragma once

#include "core/formats/torch/storages.h"

namespace tensorloupe::torch {

// Adds the tensors within `root`, and its other values as metadata. Nested keys are joined with dots, after `prefix`.
void add_contents(const Pickle& pickle, const Value& root, const InputFile& file, const StorageHome& home,
                  const std::string& prefix, TensorFile& result);
// A dict's key as a part of a name.
std::string key_text(const Value& key, size_t position);

}  // namespace tensorloupe::torch
