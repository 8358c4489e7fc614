#pragma once

#include <filesystem>
#include <future>
#include <vector>

namespace tensorloupe {

class RecentFiles {
 public:
  // An empty `store` keeps the list in memory only.
  explicit RecentFiles(std::filesystem::path store);

  // Latest first.
  const std::vector<std::filesystem::path>& paths() const { return paths_; }
  void add(const std::filesystem::path& path);

 private:
  std::filesystem::path store_;
  std::vector<std::filesystem::path> paths_;
  std::future<void> writing_;  // Syncing a file can take longer than a frame.
};

}  // namespace tensorloupe
