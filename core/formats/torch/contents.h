#pragma once

#include "core/formats/torch/storages.h"

namespace tensorloupe::torch {

// Adds a pickle's tensors, and its other values as metadata. Nested keys are joined with dots, after `prefix`.
void add_contents(const Pickle& pickle, const InputFile& file, const StorageHome& home, const std::string& prefix,
                  TensorFile& result);

}  // namespace tensorloupe::torch
