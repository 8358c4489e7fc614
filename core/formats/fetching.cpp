#include "core/formats/fetching.h"

#include "core/base/remote_files.h"

namespace tensorloupe {

int64_t bytes_to_fetch(const TensorFile& file) {
  if (!is_stand_in(file.source)) return 0;
  std::set<std::filesystem::path> paths(file.parts.begin(), file.parts.end());
  paths.insert(file.source);
  int64_t bytes = 0;
  for (const std::filesystem::path& path : paths) {
    try {
      if (std::filesystem::is_regular_file(path)) bytes += open_stand_in(path)->bytes_to_fetch();
    } catch (const Error&) {
      continue;  // Opening has noted the shard as missing.
    }
  }
  return bytes;
}

}  // namespace tensorloupe
