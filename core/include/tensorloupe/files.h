#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "tensorloupe/tensor.h"

namespace tensorloupe {

using NamedTensors = std::map<std::string, Tensor>;

// Every tensor of any file that the app opens, in memory of its own.
NamedTensors load_tensors(const std::filesystem::path& path, Device device);

// In the format of the path's extension. An existing file is replaced only once the new one is whole.
void save_tensors(const std::filesystem::path& path, const NamedTensors& tensors);

}  // namespace tensorloupe
