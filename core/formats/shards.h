#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "core/formats/format.h"

// A model spread over several files.
namespace tensorloupe {

// For a name that an index or manifest gives.
void check_inside_folder(const std::string& shard_name);

// Reads a file that the model names into `whole`, or notes that it is missing.
void add_shard(TensorFile& whole, const std::filesystem::path& path,
               const std::function<TensorFile(const SharedFile&)>& read);

using FileNames = std::set<std::string>;
// Safetensors or PyTorch files. Fails if two have a tensor of one name.
TensorFile join_shards(const std::filesystem::path& folder, const FileNames& names);
// model-00002-of-00003.bin stands for all three, there or not; another name for itself. `present` tells whether the
// numbers begin at 0.
FileNames siblings_of(const std::string& name, const FileNames& present);

}  // namespace tensorloupe
