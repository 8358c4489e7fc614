#pragma once

#include <filesystem>
#include <vector>

namespace tensorloupe {

// The files or folders in `folder` whose names differ only in their numbers, such as step_100.pt or checkpoint-500, in
// the order of training, and then any that is called final or last. Of several such series, the longest. The shards or
// ranks of one model are not a series. Empty if there is none.
std::vector<std::filesystem::path> list_checkpoints(const std::filesystem::path& folder);
// Names the folder's other weights, which may be checkpoints too. Empty if it has none, or no series.
std::string passed_over_note(const std::filesystem::path& folder);
// The last of those with a number, or a final one that was written well after it. Empty if there is none.
std::filesystem::path newest_checkpoint(const std::filesystem::path& folder);
// Whether the folder has weights of its own, beside any checkpoints.
bool has_own_model(const std::filesystem::path& folder);

// The weight files, indexes and manifests directly inside a folder.
std::vector<std::filesystem::path> weight_files_in(const std::filesystem::path& folder);

}  // namespace tensorloupe
