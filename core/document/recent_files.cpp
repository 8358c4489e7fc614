#include "core/document/recent_files.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/document/stored_file.h"

namespace tensorloupe {
namespace {

using Paths = std::vector<std::filesystem::path>;

constexpr size_t kMostPaths = 10;

Paths paths_in(const Json& stored) {
  Paths paths;
  for (const Json& path : stored.value("recent", Json::array())) {
    if (path.is_string() && paths.size() < kMostPaths) paths.emplace_back(path.get<std::string>());
  }
  return paths;
}

Paths with_first(Paths paths, const std::filesystem::path& path) {
  std::erase(paths, path);
  paths.insert(paths.begin(), path);
  paths.resize(std::min(paths.size(), kMostPaths));
  return paths;
}

}  // namespace

RecentFiles::RecentFiles(const std::filesystem::path& store) : store_(std::make_unique<StoredFile>(store)) {
  try {
    paths_ = paths_in(store_->read());
  } catch (const Error&) {
    std::error_code ignored;
    std::filesystem::remove(store, ignored);  // Nobody writes it by hand, and it would never be written again.
  }
}

RecentFiles::~RecentFiles() = default;

void RecentFiles::add(const std::filesystem::path& path) {
  paths_ = with_first(paths_, path);
  store_->change([path](Json& stored) { stored["recent"] = with_first(paths_in(stored), path); });
}

}  // namespace tensorloupe
