#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "core/formats/tensor_file.h"

// A model spread over several safetensors files.
namespace tensorloupe {

// By the folder's index if it has one; otherwise all of its safetensors files.
TensorFile read_shard_folder(const std::filesystem::path& folder);

// `weight_map` gives each tensor's file, within `folder`.
TensorFile read_indexed_shards(const std::filesystem::path& folder,
                               const std::map<std::string, std::string>& weight_map);

}  // namespace tensorloupe
