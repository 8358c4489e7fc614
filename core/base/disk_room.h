#pragma once

#include <filesystem>

#include "core/base/text.h"

namespace tensorloupe {

// What is streamed has no limit but the disk, which a mistyped shape must not fill before it fails.
inline void check_disk_room(const std::filesystem::path& folder, double bytes) {
  std::error_code unknown;
  const std::filesystem::space_info space = std::filesystem::space(folder.empty() ? "." : folder, unknown);
  if (unknown || space.capacity == 0 || bytes <= static_cast<double>(space.available)) return;
  fail("it needs at least {}, but the disk has {} free", short_bytes(static_cast<int64_t>(std::min(bytes, 0x1p62))),
       short_bytes(static_cast<int64_t>(space.available)));
}

}  // namespace tensorloupe
