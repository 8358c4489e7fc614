#pragma once

#include "core/formats/tensor_file.h"

// The metadata that goes into a saved file.
namespace tensorloupe {

// How many entries only SaveOptions::keeps_metadata would carry along. They may hold anything, such as a token.
int64_t private_metadata_count(const TensorFile& file);

// Leaves those out, with a note. Packed weights get the settings that they need at `path`; decoded ones lose them.
void settle_metadata(TensorFile& file, const std::filesystem::path& path, const SaveOptions& options,
                     std::vector<std::string>& notes);

}  // namespace tensorloupe
