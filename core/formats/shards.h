#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "core/formats/tensor_file.h"

// A model spread over several files.
namespace tensorloupe {

// For a name that an index or manifest gives.
void check_inside_folder(const std::string& shard_name);

// By the folder's index if it has one; otherwise all of its safetensors files, or else its MLC cache.
TensorFile read_shard_folder(const std::filesystem::path& folder);

// `weight_map` gives each tensor's file, within `folder`.
TensorFile read_indexed_shards(const std::filesystem::path& folder,
                               const std::map<std::string, std::string>& weight_map);

}  // namespace tensorloupe
