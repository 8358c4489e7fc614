#pragma once

#include <functional>

#include "core/formats/tensor_file.h"

// Saving a model as transformers does: safetensors shards, their index, and the config and tokenizer files.
namespace tensorloupe {

// Whether it came from shards, or from the usual place in a model's folder.
bool is_folder_model(const TensorFile& file);
// Empty if the tensors came from no file.
std::filesystem::path folder_of(const TensorFile& file);

// The safetensors files and indexes in it. None if it is no folder.
std::vector<std::filesystem::path> model_files_in(const std::filesystem::path& folder);

// Whenever this is stopped, the folder holds the whole old model or the whole new one. `write` saves one shard.
void write_model_folder(const TensorFile& file, const std::filesystem::path& folder, const SaveOptions& options,
                        const std::function<void(const TensorFile& shard, OutputFile& out)>& write,
                        std::vector<std::string>& notes);

}  // namespace tensorloupe
