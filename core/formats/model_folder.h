#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "core/formats/tensor_file.h"

// Which of a folder's files are the model.
namespace tensorloupe {

// The files that transformers would load, or else the only model there. Other weight files are named in a caveat.
TensorFile read_model_folder(const std::filesystem::path& folder);

// `weight_map` gives each tensor's file, within `folder`. Where it disagrees with the files, a caveat says so.
TensorFile read_indexed_shards(const std::filesystem::path& folder,
                               const std::map<std::string, std::string>& weight_map);

// For a file that exists: the index beside it that names it, or the numbered set that it is part of. Otherwise empty.
std::string model_that_needs(const std::filesystem::path& shard);

}  // namespace tensorloupe
