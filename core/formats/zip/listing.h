#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/formats/format.h"

// Reading zip archives. libzip does not tell where a member's data lies, and opens no archive that is cut short.
namespace tensorloupe {

struct ZipMember {
  static constexpr int kStored = 0;
  static constexpr int kDeflated = 8;

  bool is_stored() const { return method == kStored; }
  bool is_readable() const { return (is_stored() || method == kDeflated) && !is_encrypted; }
  bool is_cut() const { return present < packed_bytes; }

  std::string name;
  int method = kStored;
  bool is_encrypted = false;
  uint32_t crc = 0;
  int64_t bytes = 0;
  int64_t packed_bytes = 0;
  int64_t offset = 0;                   // Of its data.
  int64_t present = 0;                  // How many of the packed bytes the file has.
  std::array<int64_t, 2> crc_places{};  // In the directory and by the data, where a signature may come first.
};

struct ZipListing {
  std::vector<ZipMember> members;
  bool is_cut = false;  // There is no directory, so the members were found from the front, and more may be missing.
};

// Sizes that come only after the data are found by reading it all, unless this knows them.
using ZipSizeHint = std::function<std::optional<int64_t>(std::span<const ZipMember> earlier, const std::string& name)>;
ZipListing list_zip(const SharedFile& file, const ZipSizeHint& hint);

enum class Checksum : uint8_t { ignored, checked };  // Checked when the last byte is read.
ByteSource member_source(const SharedFile& file, const ZipMember& member, Checksum checksum);
// One that is compressed is first written out.
SharedFile member_as_file(const SharedFile& file, const ZipMember& member);

}  // namespace tensorloupe
