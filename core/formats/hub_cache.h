#pragma once

#include <filesystem>

namespace tensorloupe {

// An address gives its stand-in. A path that exists comes back as it is. Otherwise it may be
// OWNER/MODEL[@REVISION][/FILE] in the local Hugging Face cache, for which nothing is downloaded. If it is not there
// either, it comes back as it is too, or fails if it is plainly an id.
std::filesystem::path locate_model(const std::filesystem::path& path);
bool is_cached_model(const std::filesystem::path& id);

// Where huggingface_hub has them.
std::filesystem::path hub_cache_folder();
std::filesystem::path hub_token_path();

}  // namespace tensorloupe
