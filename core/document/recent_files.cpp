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

using Paths = std::vector<std::filesystem::path>;

Paths stored_paths(const std::filesystem::path& store) {
  Paths paths;
  best_effort([&] {
    const InputFile file(store);
    const Json stored = parse_json(file.read_text(0, std::min<int64_t>(file.size(), 1 << 20)));
    const Json& list = field(stored, "recent");
    for (const Json& path : list) {
      if (path.is_string() && paths.size() < kMostPaths) paths.emplace_back(path.get<std::string>());
    }
  });
  return paths;
}

Paths with_first(Paths paths, const std::filesystem::path& path) {
  std::erase(paths, path);
  paths.insert(paths.begin(), path);
  paths.resize(std::min(paths.size(), kMostPaths));
  return paths;
}

void add_to_store(const std::filesystem::path& store, const std::filesystem::path& path) {
  best_effort([&] {
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(store.parent_path(), reported_by_the_write);
    OutputFile out(store);
    // Read again, since another window may have added to it.
    out.write(dump_json({{"version", 1}, {"recent", with_first(stored_paths(store), path)}}) + "\n");
    out.commit();
  });
}

}  // namespace

RecentFiles::RecentFiles(std::filesystem::path store) : store_(std::move(store)), paths_(stored_paths(store_)) {}

void RecentFiles::add(const std::filesystem::path& path) {
  paths_ = with_first(paths_, path);
  if (store_.empty()) return;
  writing_ = std::async(std::launch::async, [earlier = std::move(writing_), store = store_, path]() mutable {
    if (earlier.valid()) earlier.get();
    add_to_store(store, path);
  });
}

}  // namespace tensorloupe
