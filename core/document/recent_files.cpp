#include "core/document/recent_files.h"

#include "core/base/system.h"
#include "core/formats/json/fields.h"
#include "tensorloupe/error.h"

namespace tensorloupe {
namespace {

constexpr size_t kMostPaths = 10;

// The list is a convenience: a damaged store or a read-only home must not get in the way of opening a file.
template <class Work>
bool best_effort(Work work) {
  try {
    work();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

RecentFiles::RecentFiles(std::filesystem::path store) : store_(std::move(store)) { load(); }

void RecentFiles::load() {
  best_effort([&] {
    const InputFile file(store_);
    const Json stored = parse_json(file.read_text(0, std::min<int64_t>(file.size(), 1 << 20)));
    const Json& list = field(stored, "recent");
    paths_.clear();
    for (const Json& path : list) {
      if (path.is_string() && paths_.size() < kMostPaths) paths_.emplace_back(path.get<std::string>());
    }
  });
}

void RecentFiles::add(const std::filesystem::path& path) {
  load();  // Another window may have added to it.
  std::erase(paths_, path);
  paths_.insert(paths_.begin(), path);
  paths_.resize(std::min(paths_.size(), kMostPaths));
  if (store_.empty()) return;
  best_effort([&] {
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(store_.parent_path(), reported_by_the_write);
    OutputFile out(store_);
    out.write(dump_json({{"version", 1}, {"recent", paths_}}) + "\n");
    out.commit();
  });
}

}  // namespace tensorloupe
