#pragma once

#include <string>
#include <vector>

#include "core/formats/tensor_file.h"

namespace tensorloupe {

struct SettingDifference {
  std::string key;
  std::string a;  // As text, or else as JSON. Empty if it is not set.
  std::string b;
};

// Of those in config.json or a GGUF's keys that affect what a model computes.
std::vector<SettingDifference> compare_settings(const TensorFile& a, const TensorFile& b, TensorCache& cache);

}  // namespace tensorloupe
