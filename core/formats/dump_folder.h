#pragma once

#include "core/formats/shards.h"

namespace tensorloupe {

// In the metadata of a trace. Any value but kInOrder says that the stored order is not that of the steps.
inline constexpr const char* kTraceKey = "tensorloupe.trace";
inline constexpr const char* kInOrder = "in order";

// A folder with a file for each tensor, as programs dump their activations. Empty if it is no such folder.
std::optional<TensorFile> read_dump_folder(const std::filesystem::path& folder, const FileNames& names);

}  // namespace tensorloupe
