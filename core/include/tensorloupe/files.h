#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "tensorloupe/tensor.h"

namespace tensorloupe {

using NamedTensors = std::map<std::string, Tensor>;

struct LoadOptions {
  // These cut a tiny-cuda-nn file into layers.
  std::filesystem::path config = {};
  std::optional<int64_t> input_dims = {};
  std::optional<int64_t> output_dims = {};
  bool skips_unsupported = false;  // Otherwise a tensor that cannot be read is an error.
  bool decodes = false;            // Scaled and packed weights come as f32 values. One that cannot is an error.
};

// Every tensor of any file that the app opens, in memory of its own.
NamedTensors load_tensors(const std::filesystem::path& path, Device device, const LoadOptions& options = {});

// In the format of the path's extension. An existing file is replaced only once the new one is whole.
void save_tensors(const std::filesystem::path& path, const NamedTensors& tensors);

}  // namespace tensorloupe
