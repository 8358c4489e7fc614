#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/formats/format.h"

// libzip, on top of our own files.
namespace tensorloupe {

struct NewZipMember {
  std::string name;
  int64_t bytes;
  std::function<std::span<const std::byte>()> next_chunk;
};

// Without compression, which gains little on weights.
void write_zip(std::vector<NewZipMember> members, OutputFile& out);

}  // namespace tensorloupe
