#pragma once

#include <filesystem>

namespace tensorloupe {

// A path that exists comes back as it is. Otherwise it may be OWNER/MODEL[@REVISION][/FILE] in the local Hugging Face
// cache; nothing is downloaded. If it is not there either, it comes back as it is too, or fails if it is plainly an id.
std::filesystem::path locate_model(const std::filesystem::path& path);
bool is_cached_model(const std::filesystem::path& id);

}  // namespace tensorloupe
