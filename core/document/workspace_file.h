#pragma once

#include "core/document/document.h"
#include "core/formats/json/fields.h"

// A .loupe file. docs/workspaces.md has the format.
namespace tensorloupe {

inline constexpr const char* kWorkspaceExtension = ".loupe";

struct SavedWorkspace {
  std::vector<std::shared_ptr<Document>> documents;  // Null for one that could not be opened.
  Json screen;                                       // Names the documents by their places in that list.
  std::vector<std::string> problems;                 // What could not be kept, or brought back.
};

enum class Travels : uint8_t { no, yes };  // To other folders and machines. That costs a pass over the files.
// Returns the problems.
std::vector<std::string> write_workspace(const SavedWorkspace& workspace, const std::filesystem::path& path,
                                         Travels travels);
// Those that reading it would fetch from.
std::vector<std::string> addresses_in_workspace(const std::filesystem::path& path);
SavedWorkspace read_workspace(const std::filesystem::path& path);

// Null if there is none such.
std::shared_ptr<Document> document_numbered(const SavedWorkspace& workspace, const Json& number);

}  // namespace tensorloupe
