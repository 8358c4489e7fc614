#pragma once

#include "core/analysis/finding.h"
#include "core/analysis/model_settings.h"

namespace tensorloupe {

class TensorCache;

// Where a whole model's settings contradict its weights. Models with several towers or unusual layers abound, so a
// size is a fault only if nothing in the model has it.
std::vector<Finding> find_config_mismatches(const TensorFile& file, const ModelSettings& settings, TensorCache& cache);

}  // namespace tensorloupe
