#pragma once

#include <filesystem>
#include <memory>
#include <vector>

namespace tensorloupe {

class StoredFile;

class RecentFiles {
 public:
  // An empty `store` keeps the list in memory only.
  explicit RecentFiles(const std::filesystem::path& store);
  RecentFiles(const RecentFiles&) = delete;
  RecentFiles& operator=(const RecentFiles&) = delete;
  ~RecentFiles();

  // Latest first.
  const std::vector<std::filesystem::path>& paths() const { return paths_; }
  void add(const std::filesystem::path& path);

 private:
  std::unique_ptr<StoredFile> store_;
  std::vector<std::filesystem::path> paths_;
};

}  // namespace tensorloupe
