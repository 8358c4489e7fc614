#pragma once

#include <filesystem>
#include <string_view>

// Files that we do not read, called by their names. Each function fails if it knows the file, and else does nothing.
namespace tensorloupe {

// What a failed download leaves in a file's place.
void refuse_placeholder(std::string_view first_bytes);
// Those too, and the formats that need converting first.
void refuse_foreign_file(const std::filesystem::path& path, std::string_view first_bytes);
// By the name of something in an archive or a folder.
void refuse_foreign_member(std::string_view name);

}  // namespace tensorloupe
