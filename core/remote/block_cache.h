#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tensorloupe::remote {

// For a folder's name.
std::string digest_of(const std::string& identity);

// The fetched pieces of one version of one file. All such together keep within TENSORLOUPE_CACHE_SIZE, and programs
// share them. A piece that is damaged, or another file's, is not there.
class BlockCache {
 public:
  explicit BlockCache(std::string identity);

  std::optional<std::string> read(const std::string& name) const;
  bool has(const std::string& name) const;
  // A full disk only means fetching it again.
  void write(const std::string& name, std::string_view bytes) const;
  int64_t count() const;

 private:
  std::string seal(const std::string& name, std::string_view bytes) const;

  std::string identity_;
  std::filesystem::path folder_;
};

}  // namespace tensorloupe::remote
