#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "core/formats/format.h"

// A model spread over several files.
namespace tensorloupe {

// For a name that an index or manifest gives.
void check_inside_folder(const std::string& shard_name);

// Reads a file that the model names into `whole`, or notes that it is missing.
void add_shard(TensorFile& whole, const std::filesystem::path& path,
               const std::function<TensorFile(const SharedFile&)>& read);

// The one model in a folder: by its index or manifest, or else its weight files. Safetensors come first.
TensorFile read_model_folder(const std::filesystem::path& folder);

// `weight_map` gives each tensor's file, within `folder`.
TensorFile read_indexed_shards(const std::filesystem::path& folder,
                               const std::map<std::string, std::string>& weight_map);

}  // namespace tensorloupe
